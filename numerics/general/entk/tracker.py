"""The LNP probe inside a training loop, on the loop's own forward and backward passes."""

import math
import os
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor, nn

from slopecheck.numerics.general.entk.checks import Probes, generator, require_count, require_probes
from slopecheck.numerics.general.entk.forward_pass import OutputMarker, output_edges, read_forward_pass
from slopecheck.numerics.general.entk.graph import Node
from slopecheck.numerics.general.entk.isolation import isolated, require_module
from slopecheck.numerics.general.entk.linearisation import linearise, require_loss
from slopecheck.numerics.general.entk.perceptron import probe_perceptron
from slopecheck.numerics.general.entk.precision import without_autocast
from slopecheck.numerics.general.entk.probe import Gradient, squared_norm
from slopecheck.numerics.general.entk.result import Piece, crossed, joined, normalised
from slopecheck.numerics.general.entk.rows import MEASURED, Row, append_row, plot_rows, require_writable, supersede
from slopecheck.numerics.general.entk.signs import Signs
from slopecheck.numerics.general.entk.step_gradient import StepGradient
from slopecheck.numerics.general.entk.trace import measure_trace
from slopecheck.numerics.general.errors import ExperimentError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEAST_LOSS_SCALE = 128  # with no scaler given, a factor this large is taken for one's


@dataclass
class _MicroBatches:
    """The micro-batches of one measured step, so far."""

    number: int
    pieces: list[Piece] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    total: Gradient = field(default_factory=dict)
    own_products: float = 0.0  # Σ ‖∇L_a‖² over the micro-batches


class Tracker:
    """Measures χ_loss, χ_net and χ_pos during training, and leaves the training bit-identical.

    Steps count from `start`. It measures every `every` steps, or about `per_decade` times for each factor of ten in the
    step. Rows go to `rows`, to the .csv or .jsonl file `path`, and to the function `log`. A step is `accumulate` calls
    of `observe`; with None, `end_step` ends it. Its loss is the sum of theirs, each with the factor that the backward
    pass gives it, less the scale of the GradScaler `scaler`.

    >>> model = nn.Linear(3, 1)
    >>> tracker = Tracker(model, every=2)
    >>> for _ in range(5):
    ...     loss = model(torch.ones(4, 3)).square().mean()
    ...     tracker.observe(loss).backward()
    >>> [(row["step"], round(row["chi_net"], 3)) for row in tracker.rows]
    [(0, 16.0), (2, 16.0), (4, 16.0)]
    """

    def __init__(
        self,
        model: nn.Module,
        every: int | None = None,
        *,
        per_decade: int | None = None,
        probes: Probes = 1,
        seed: int | None = 0,
        accumulate: int | None = 1,
        normalise: bool = False,
        path: str | os.PathLike[str] | None = None,
        log: Callable[[Row], object] | None = None,
        start: int = 0,
        scaler: torch.amp.GradScaler | None = None,
    ) -> None:
        require_module(model)
        require_probes(probes)
        require_count(start, "start", least=0)
        for name, value in {"every": every, "per_decade": per_decade, "accumulate": accumulate}.items():
            if value is not None:
                require_count(value, name)
        if every and per_decade:
            raise ExperimentError("both every and per_decade are set: choose the linear or the logarithmic schedule")
        if log is not None and not callable(log):
            raise ExperimentError("log cannot be called: pass a function that takes a row, such as print")
        self._signs = Signs(generator(seed))
        self._path = None if path is None else require_writable(path)
        self._model, self._every, self._per_decade, self._accumulate = model, every or 1, per_decade, accumulate
        self._probes, self._normalise, self._log = probes, normalise, log
        self.step = start
        self.rows: list[Row] = []
        self.only_scaled = False  # a promise that each backward pass is of a multiple of the observed loss
        self._scaler, self._start = scaler, start
        self._observed, self._skipped = 0, False
        self._weight: float | None = None
        self._open: _MicroBatches | None = None
        self._waiting: list[StepGradient] = []
        self.marker = OutputMarker(f"slopecheck output of {id(model)}")
        # TorchScript takes no hooks, so its outputs have to be passed to `observe`.
        scripted = isinstance(model, torch.jit.ScriptModule)
        self._hook = None if scripted else model.register_forward_hook(self.marker)

    @property
    def due(self) -> bool:
        """Whether the current step is measured."""
        if self._per_decade is None:
            return self.step % self._every == 0
        if self.step < 2:
            return True
        now, before = (math.floor(self._per_decade * math.log10(step)) for step in (self.step, self.step - 1))
        return now > before

    def observe(self, loss: Tensor, output: Any = None, *, mask: Tensor | None = None) -> Tensor:
        """Call between computing a loss and back-propagating it. Returns the loss. A loss with no graph is ignored."""
        require_loss(loss)
        if not loss.requires_grad:
            return loss
        if not self._observed:
            self._drop_unfinished()
            self._skipped = False
        if self.due and not self._skipped:
            try:
                self._measure(loss, output, mask)
            except RuntimeError as error:
                if "through the graph a second time" not in str(error):
                    raise
                raise ExperimentError("the loss's graph has been freed: measure before backward()") from error
        self._observed += 1
        if self._observed == self._accumulate:
            self.end_step()
        return loss

    def end_step(self, loss_weight: float | None = None) -> None:
        """End the step now. With `loss_weight`, its loss is that times the sum of the losses observed."""
        if self._observed:
            self.step, self._observed, self._weight = self.step + 1, 0, loss_weight
            self._finish()

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        return plot_rows(self.rows, path)

    def close(self) -> None:
        """End a step that is part-way through, and take the hook off the model."""
        self.end_step()
        self._drop_unfinished()
        if self._hook is not None:
            self._hook.remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _measure(self, loss: Tensor, output: Any, mask: Tensor | None) -> None:
        has_buffers = any(module._buffers for module in self._model.modules())
        plain = output is None and mask is None and self._probes == 1 and not (self._normalise or has_buffers)
        if not (found := probe_perceptron(self._model, loss, self.marker, self._signs) if plain else None):
            forward = self.marker.behind(loss) if output is None else read_forward_pass(output_edges(output), loss)
            custom = forward.graph.of_kind("Custom") + forward.loss_graph.of_kind("Custom")
            if any(map(_records_a_static_graph, custom)):
                self._skipped = True
                warnings.warn(f"step {self.step} has no row, since DDP's static_graph is recording it", stacklevel=3)
                return
            # A backward pass changes state only through checkpointed layers, which run again, or a custom Function.
            state = isolated(self._model, runs_forward=False) if custom or has_buffers else nullcontext()
            with state, without_autocast(loss.device):
                at = linearise(self._model, forward, loss, mask)
                found = at, measure_trace(at, self._probes, self._signs)
        at, trace = found
        step = self._open = self._open or _MicroBatches(self.step)
        total = None if self._accumulate == 1 else step.total
        self._waiting.append(
            StepGradient(
                self._model,
                at,
                loss,
                trace,
                at.targets if self._normalise else 0,  # no row shows them otherwise, and counting takes time
                total=total,
                only_scaled=self.only_scaled,
                weigh=self._weigh,
                done=self._arrived,
            )
        )

    def _weigh(self, factor: float) -> float:
        """A loss's weight in its step, from the factor that the backward pass brings to it."""
        if self._scaler is not None:
            return factor / self._scaler.get_scale()
        if factor < LEAST_LOSS_SCALE:
            return factor
        if self._accumulate != 1 or math.frexp(factor)[0] != 0.5:
            warnings.warn(
                "the loss is scaled up after observe, and all of that factor is taken for a GradScaler's and left out: "
                "pass scaler= to the Tracker, or observe the loss after weighting it",
                stacklevel=1,
            )
        return 1.0

    def _arrived(self, gradient: StepGradient) -> None:
        self._waiting.remove(gradient)
        if step := self._open:
            step.pieces.append(gradient.piece)
            step.weights.append(gradient.weight)
            step.own_products += gradient.squared_norm
        self._finish()

    def _finish(self) -> None:
        step = self._open
        if step is None or self._observed or self._waiting:
            return
        self._open = None
        row = self._row(step)
        self.rows.append(row)
        if self._path:
            if len(self.rows) == 1:
                self._make_way(self._path, self._start or step.number)
            append_row(self._path, row)
        if self._log:
            self._log(dict(row))

    @staticmethod
    def _make_way(path: Path, step: int) -> None:
        """A resumed run repeats the steps since its checkpoint."""
        if (aside := supersede(path, step)) and not step:
            warnings.warn(f"{path.name} held an earlier run, whose rows are now in {aside.name}", stacklevel=1)

    def _row(self, step: _MicroBatches) -> Row:
        pieces = step.pieces
        delta_loss = squared_norm(step.total) if len(pieces) > 1 else step.own_products
        weight = 1.0 if self._weight is None else self._weight / (sum(step.weights) / len(pieces) or 1.0)
        result = joined(pieces, delta_loss, self._probes, weight)
        result = normalised(result, result.targets) if self._normalise else result
        between = [(delta_loss - step.own_products) / len(pieces)] * len(pieces)
        cross = crossed(pieces, between, self._probes).chi_pos if len(pieces) > 1 else math.nan
        return {"step": step.number, **{name: getattr(result, name) for name in MEASURED}, "chi_pos_cross": cross}

    def _drop_unfinished(self) -> None:
        if self._open is not None:
            number, self._open = self._open.number, None
            while self._waiting:
                self._waiting.pop().cancel()
            warnings.warn(f"step {number} has no row, since a loss of it was never back-propagated", stacklevel=3)


def _records_a_static_graph(node: Node) -> bool:
    """DistributedDataParallel would take the probe's pass for its first, and never average the step's gradients."""
    return hasattr(node, "ddp_weakref") and bool(getattr(node.ddp_weakref(), "static_graph", False))
