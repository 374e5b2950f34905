"""Training loops that resume at any step, in constant time, by moving a ``MixtureSampler``.

With any other sampler they are the stock loops.
"""

from typing import Any

from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop
from mmpose.registry import LOOPS

from feater_mm.datasets.mixed import upgraded
from feater_mm.engine.sampler import MixtureSampler
from feater_mm.utils.startup import keep_freed_memory


class _Upgrading:
    """Migrates the dataset's config before the stock loop builds it."""

    def __init__(self, runner: Any, dataloader: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(dataloader, dict) and isinstance(dataloader["dataset"], dict):
            dataloader = {**dataloader, "dataset": upgraded(dataloader["dataset"])}
        super().__init__(runner, dataloader, *args, **kwargs)  # type: ignore[call-arg]


@LOOPS.register_module()
class ResumableEpochLoop(_Upgrading, EpochBasedTrainLoop):
    """The stock loop starts an interrupted epoch again; this one finishes it."""

    def run_epoch(self) -> None:
        keep_freed_memory()
        if not isinstance(self.dataloader.sampler, MixtureSampler):
            return super().run_epoch()
        self.runner.call_hook("before_train_epoch")
        self.runner.model.train()
        done = self._iter - self._epoch * len(self.dataloader)
        if not 0 <= done <= len(self.dataloader):  # resumed with another batch size or dataset
            done = 0
        sampler = self.dataloader.sampler
        first = self._epoch * len(sampler)
        sampler.seek(first + done * self.dataloader.batch_size, first + len(sampler))
        for index, batch in enumerate(self.dataloader, done):
            self.run_iter(index, batch)
        self.runner.call_hook("after_train_epoch")
        self._epoch += 1


@LOOPS.register_module()
class ResumableIterLoop(_Upgrading, IterBasedTrainLoop):
    """The stock loop loads every earlier batch again; this one loads none."""

    def run(self) -> Any:
        keep_freed_memory()
        if not isinstance(self.dataloader.sampler, MixtureSampler):
            return super().run()
        self.runner.call_hook("before_train")
        self.runner.call_hook("before_train_epoch")
        del self.dataloader_iterator  # The stock constructor's, whose workers started at step 0.
        size = self.dataloader.batch_size
        self.dataloader.sampler.seek(self._iter * size, self._max_iters * size)
        batches = iter(self.dataloader)
        while self._iter < self._max_iters and not self.stop_training:
            self.runner.model.train()
            self.run_iter(next(batches))
            self._decide_current_val_interval()
            due = self._iter % self.val_interval == 0 or self._iter == self._max_iters
            if due and self._iter >= self.val_begin and self.runner.val_loop is not None:
                self.runner.val_loop.run()
        self.runner.call_hook("after_train_epoch")
        self.runner.call_hook("after_train")
        return self.runner.model
