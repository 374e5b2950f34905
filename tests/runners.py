"""MMEngine's runner on a config, in this process."""

from mmengine import Config
from mmengine.runner import Runner

from tests.workspace import config_of, offline

NO_VALIDATION = dict.fromkeys(
    ("val_cfg", "val_dataloader", "val_evaluator", "default_hooks.checkpoint")
)


def runner_from(config, folder, **options):
    config = Config.fromfile(config)
    # MMEngine reuses a visualiser of the same name, folder and all.
    config.merge_from_dict({"work_dir": str(folder), "visualizer.name": str(folder)} | options)
    return Runner.from_cfg(config)


def runner_of(name, folder, steps=1, **options):
    """A named model that trains for some steps of one sample, with no download."""
    loop = dict(_delete_=True, type="ResumableIterLoop", max_iters=steps)
    options = offline(name) | {"train_dataloader.batch_size": 1, "train_cfg": loop} | options
    return runner_from(config_of(name), folder, **options)
