"""The tracker as a Lightning callback."""

import math
from contextlib import ExitStack
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from torch import Tensor, nn
from torch.optim import Optimizer

from slopecheck.numerics.general.entk.isolation import uncompiled
from slopecheck.numerics.general.entk.network_outputs import NetworkOutputs
from slopecheck.numerics.general.entk.rows import Row
from slopecheck.numerics.general.entk.tracker import Tracker


class LightningCallback(Callback):
    """Rows go to `tracker.rows`, and to the trainer's loggers as `lnp/chi_pos` and so on."""

    tracker: Tracker

    def __init__(self, model: nn.Module | None, settings: dict[str, Any]) -> None:
        self._model, self._settings = model, settings
        self._hooks, self._batch = ExitStack(), ExitStack()

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        def log(row: Row) -> None:
            metrics = {f"lnp/{name}": value for name, value in row.items() if name != "step" and math.isfinite(value)}
            for logger in trainer.loggers:
                logger.log_metrics(metrics, step=int(row["step"]))
            if own := self._settings.get("log"):
                own(row)

        settings: dict[str, Any] = self._settings | {"log": log} | ({} if trainer.is_global_zero else {"path": None})
        model = pl_module if self._model is None else self._model
        self.tracker = self._hooks.enter_context(Tracker(model, accumulate=None, start=trainer.global_step, **settings))
        self._hooks.push(self._batch)
        if self._model is None:
            self.tracker.marker = NetworkOutputs(pl_module)

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int) -> None:
        self._batch.close()
        self.tracker.step, marker = trainer.global_step, self.tracker.marker
        # With manual optimisation, one batch may take several steps.
        if self.tracker.due or not pl_module.automatic_optimization:
            self._batch.enter_context(marker.watching() if isinstance(marker, NetworkOutputs) else uncompiled())

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, *batch: Any, **named: Any) -> None:
        self._batch.close()

    def on_before_backward(self, trainer: Trainer, pl_module: LightningModule, loss: Tensor) -> None:
        self.tracker.step = trainer.global_step
        self.tracker.observe(loss)

    def on_before_optimizer_step(self, trainer: Trainer, pl_module: LightningModule, optimizer: Optimizer) -> None:
        scaler = getattr(trainer.precision_plugin, "scaler", None)  # in half precision, the loss came already scaled
        self.tracker.end_step(1 / scaler.get_scale() if scaler else 1.0)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._hooks.close()

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        self._hooks.close()
