"""The training runs behind the claims about real networks. Claims that name the same run share its trials."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from slopecheck.numerics.spectral.data.examples import Family
from slopecheck.numerics.spectral.tasks import Task, find_task, load
from slopecheck.numerics.spectral.training import LATE_PIECES, Backbone, Recipe, training_run
from slopecheck.verify import AllOf, Data, Finding, Profile, Settings, Status, Study, Sweep

Record = Mapping[Profile, Status]  # the verdicts that came on the default data

LEARNING_RATE = 5e-3  # one at which the loss falls with width in every family
WIDTHS = (8, 24, 72)
# One late measurement scatters by about its own size, and the next is nearly independent, so several are averaged.
RECIPES = {"quick": Recipe(300, LEARNING_RATE, late=3), "full": Recipe(800, LEARNING_RATE, late=6)}
QUICK_SEEDS, FULL_SEEDS = 3, 6
HARDER_DATA = "The full profile has longer runs and more seeds. If those do not help, use other data."
FAMILIES: dict[Family, str] = {"text": "Llama on text", "pixels": "Llama on pixels", "classes": "ViT"}
VERDICTS = {"holds": "supported", "fails": "refuted", "undecided": "inconclusive"}
DEFAULT_DATA = {
    "text": "the source of Python's standard library",
    "pixels": "scikit-learn's digits on its photographs",
    "classes": "scikit-learn's digits on its photographs",
}


@dataclass(frozen=True)
class Protocol:
    """One family's runs in one profile."""

    task: Task
    recipe: Recipe
    seeds: int
    widths: tuple[int, int, int]

    @property
    def base_width(self) -> int:
        """Of muP, of the linear probes, and of every run where one width is enough."""
        return self.widths[1]

    def sweep(self, widths: Sequence[int], *, mup: bool = False, backbone: Backbone = "trained") -> Sweep:
        recipe = replace(self.recipe, base_width=self.base_width if mup else None, backbone=backbone)
        if backbone != "trained":  # a probe's gradient is small long before its last stretch
            recipe = replace(recipe, early_pieces=LATE_PIECES)
        name = f"{FAMILIES[self.task.family]}, {backbone} backbone" + (", muP" if mup else "")
        return Sweep(training_run, widths, self.seeds, {"task": self.task, "recipe": recipe}, name)

    @property
    def summary(self) -> str:
        task, steps = self.task, self.recipe.steps
        data = Path(task.path).name if task.path else DEFAULT_DATA[task.family]
        return (
            f"Each run takes {steps:,} steps, which is {steps / load(task).batches:.2g} passes over {data} "
            f"(digest {task.digest})."
        )


@cache
def default_task(family: Family) -> Task:
    task = find_task(family)
    assert task, "the default images have labels"
    return task


def protocol_for(task: Task, settings: Settings, quick_seeds: int = QUICK_SEEDS) -> Protocol:
    return Protocol(task, RECIPES[settings.profile], settings.by_profile(quick=quick_seeds, full=FULL_SEEDS), WIDTHS)


class EachFamily(AllOf):
    """No one family's number can stand beside the verdict on them all, so the headline is the verdict on each."""

    def judge(self, data: Data, settings: Settings) -> Finding:
        finding = super().judge(data, settings)
        if len(self.parts) == 1:
            return finding
        links = [link for link in finding.links if link.name in self.parts]
        verdicts = "; ".join(f"{link.name}: {VERDICTS[link.status]}" for link in links)
        doubts = [f"{link.name}: {link.detail}" for link in links if link.status != "holds"]
        headline = {"quantity": verdicts, "reason": " ".join([f"{verdicts}.", *doubts]), "advice": ""}
        return finding.model_copy(update=headline | dict.fromkeys(("predicted", "estimate", "interval", "tolerance")))


def for_each_family(
    study: Callable[[Protocol, Settings], Study],
    tasks: Sequence[Task],
    quick_families: Sequence[Family] = ("text",),
    quick_seeds: int = QUICK_SEEDS,
) -> Callable[[Settings], EachFamily]:
    """A claim's check on these tasks or, with none, on the default data."""

    def check(settings: Settings) -> EachFamily:
        chosen = tasks or map(default_task, settings.by_profile(quick=quick_families, full=list(FAMILIES)))
        studies = {FAMILIES[task.family]: study(protocol_for(task, settings, quick_seeds), settings) for task in chosen}
        return EachFamily(studies)

    return check
