"""The tracker as a callback of the Hugging Face Trainer."""

import traceback
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import transformers
from torch import Tensor

from slopecheck.numerics.general.entk.network_outputs import NetworkOutputs
from slopecheck.numerics.general.entk.tracker import Tracker
from slopecheck.numerics.general.errors import ExperimentError


class TrainerCallback(transformers.TrainerCallback):
    """Rows go to `tracker.rows`.

    The Trainer shows callbacks no loss, and the model's own need not be the one that it trains on. So for a measured
    step this one stands in front of the accelerator's `backward`, which is given the loss in its last form.
    """

    tracker: Tracker

    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._hooks = ExitStack()

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._hooks.close()
        if args.n_gpu > 1:
            raise ExperimentError(
                "the Trainer is using DataParallel, whose copies of the model cannot be measured: "
                "start it with torchrun, or show it one GPU with CUDA_VISIBLE_DEVICES"
            )
        model, trainer = kwargs["model"], _calling_trainer()
        settings: dict[str, Any] = self._settings | ({} if state.is_world_process_zero else {"path": None})
        tracker = Tracker(
            model, accumulate=None, start=state.global_step, scaler=trainer.accelerator.scaler, **settings
        )
        self.tracker = self._hooks.enter_context(tracker)
        tracker.marker = outputs = NetworkOutputs(model)
        tracker.only_scaled = True
        training_step, backward = trainer.training_step, trainer.accelerator.backward
        observed: list[bool] = []

        def observing_backward(loss: Tensor, **options: Any) -> Any:
            observed.append(True)
            return backward(tracker.observe(loss), **options)

        def measured_step(*arguments: Any, **options: Any) -> Any:
            tracker.step = trainer.state.global_step
            if not tracker.due:
                return training_step(*arguments, **options)
            observed.clear()
            with outputs.watching(), _replaced(trainer.accelerator, "backward", observing_backward):
                loss = training_step(*arguments, **options)
            if not observed:
                warnings.warn("a step has no row, since training_step did not call accelerator.backward", stacklevel=1)
            return loss

        self._hooks.enter_context(_replaced(trainer, "training_step", measured_step))

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.tracker.end_step()

    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._hooks.close()


def _calling_trainer() -> Any:
    """A callback is handed every part of the Trainer but the Trainer itself."""
    for frame, _ in traceback.walk_stack(None):
        if isinstance(caller := frame.f_locals.get("self"), transformers.Trainer):
            return caller
    raise ExperimentError("this callback was not called by a Trainer: in a loop of your own, use a Tracker")


@contextmanager
def _replaced(owner: object, name: str, method: object) -> Iterator[None]:
    own = vars(owner).get(name)
    setattr(owner, name, method)
    try:
        yield
    finally:
        delattr(owner, name) if own is None else setattr(owner, name, own)
