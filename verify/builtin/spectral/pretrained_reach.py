"""Spectral reach on a ladder of real language models, against randomly initialised copies of them."""

from collections.abc import Sequence
from pathlib import Path

from slopecheck.numerics.spectral.language_models import WINDOW, Checkpoint, ladder_positions
from slopecheck.numerics.spectral.tasks import Task
from slopecheck.verify import Claim, Finding, Settings, Study, Sweep, Trials, withhold
from slopecheck.verify.builtin.spectral.contrasts import (
    FORMS,
    Contrast,
    condition,
    denial,
    extended,
    in_both_forms,
    logarithms,
)
from slopecheck.verify.builtin.spectral.curves import position_plot
from slopecheck.verify.builtin.spectral.protocol import Record, default_task
from slopecheck.verify.builtin.spectral.setup import PAPER

PYTHIA = tuple(Checkpoint(f"EleutherAI/pythia-{size}") for size in ("14m", "31m", "70m", "160m"))
WINDOWS = 4  # in a batch
PIECES = 2  # batches in a trial
TRIALS = {"quick": 6, "full": 8}
ON_RECORD: Record = {"quick": "inconclusive", "full": "inconclusive"}
CAVEAT = "These are final checkpoints, measured on other text than they were trained on: not the paper's experiment."


def judge_ladder(trials: Trials, ladder: Sequence[Checkpoint], summary: str) -> Finding:
    """Each trial has every model on the same batches, so all differences are taken within a trial."""

    def gap(form: str, control: int) -> Contrast:
        ends = [trials[name][:, index] for name in (form, f"random {form}") for index in (0, -1)]
        smallest, largest, random_smallest, random_largest = logarithms(ends)
        return Contrast.of(smallest - largest - control * (random_smallest - random_largest))

    beyond = in_both_forms(
        "by more than random copies",
        lambda form: gap(form, 1).judge("log fall of χ_pos with size, less that of random copies"),
    )
    lower = in_both_forms("the largest ends lower", lambda form: gap(form, 0).judge("log fall of χ_pos with size"))
    losses = Contrast.of(trials["loss"][:, 0] - trials["loss"][:, -1]).judge("fall of the loss with size")
    sizes = trials["parameters"][0].tolist()
    lines = {form: dict(zip(sizes, trials[form].T, strict=True)) for form in FORMS}
    lines |= {
        f"random, {form}": dict(zip((sizes[0], sizes[-1]), trials[f"random {form}"].T, strict=True)) for form in FORMS
    }

    def figures(prefix: str, index: int) -> str:
        loss, same, cross = (trials[prefix + name][:, index].mean() for name in ("loss", *FORMS))
        return f"the loss {loss:.3g}, and χ_pos {same:.3g} same-batch and {cross:.3g} cross-batch."

    finding = extended(
        beyond,
        links=[*lower.links, condition("the largest has a lower loss", losses.status == "supported", losses.reason)],
        rivals=[denial("size alone explains it, with no training", beyond)],
        plots=[position_plot("parameters", lines)],
        notes=[
            CAVEAT,
            summary,
            *(f"{model.name} has {figures('', index)}" for index, model in enumerate(ladder)),
            *(f"A random copy of {ladder[index].name} has {figures('random ', index)}" for index in (0, -1)),
        ],
    )
    if losses.status == "supported":
        return finding
    why = "The largest model's loss is not clearly lower, so these models cannot test the claim."
    return withhold(finding, why, "Use models of one family, on text like that which they were trained on.")


def pretrained_reach(models: Sequence[Checkpoint] = (), text: Task | None = None) -> Claim:
    def check(settings: Settings) -> Study:
        ladder = tuple(models) or settings.by_profile(quick=PYTHIA[:3], full=PYTHIA)
        task, count = text or default_task("prose"), TRIALS[settings.profile]
        arguments = {"ladder": ladder, "task": task, "pieces": PIECES}
        sweep = Sweep(ladder_positions, (WINDOWS,), count, arguments, "language models")
        data = Path(task.path).name if task.path else "Python's language reference"
        summary = f"Each trial has {PIECES} batches of {WINDOWS} × {WINDOW} tokens of {data} (digest {task.digest})."
        return Study([sweep], lambda data, _: judge_ladder(data[sweep.name], ladder, summary))

    return Claim(
        "spectral.pretrained-reach",
        check,
        "On the same batches of text, the largest of a ladder of pretrained language models has a lower χ_pos than the "
        f"smallest, by more than randomly initialised copies of them differ. {CAVEAT}",
        f"After {PAPER}",
        expected="supported" if models or text else ON_RECORD,
    )


PRETRAINED_REACH = pretrained_reach()
