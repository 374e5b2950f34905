"""Where a run's first weights come from."""

from mmengine.hooks import Hook
from mmengine.runner import Runner, find_latest_checkpoint
from mmpose.registry import HOOKS

from feater_mm.engine.runner_parts import estimator_of
from feater_mm.models.losses import FROM_SCRATCH


# The configs that runs of version 0.1 stored use the second name.
@HOOKS.register_module(name=["InitialWeightsHook", "WeightsFitHook"])
class InitialWeightsHook(Hook):
    """Skips pretrained weights that a checkpoint will replace, and notes a start from scratch."""

    def before_run(self, runner: Runner) -> None:
        estimator = estimator_of(runner)
        resumes = runner.cfg.get("resume") and find_latest_checkpoint(runner.work_dir)
        loads = resumes or runner.cfg.get("load_from")
        # Checkpoints store this, so resuming restores what held at the first step.
        runner.message_hub.update_info(FROM_SCRATCH, not (loads or estimator.init_cfg))
        if loads:
            estimator.init_cfg = None
        if loads or _is_whole_checkpoint(estimator.init_cfg):
            for part in estimator.children():
                part.is_init = True


def _is_whole_checkpoint(init_cfg: object) -> bool:
    return isinstance(init_cfg, dict) and init_cfg.get("type") == "Pretrained"
