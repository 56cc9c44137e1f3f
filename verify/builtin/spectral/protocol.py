"""The training runs behind the claims about real networks. Claims that name the same run share its trials."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from slopecheck.numerics.spectral.data.examples import Family
from slopecheck.numerics.spectral.tasks import Task, find_task, load
from slopecheck.numerics.spectral.training import Backbone, Recipe, training_run
from slopecheck.verify import AllOf, Profile, Settings, Status, Study, Sweep

Record = Mapping[Profile, Status]  # the verdicts that came on the default data

LEARNING_RATE = 5e-3  # one at which the loss falls with width in every family
WIDTHS = {"quick": (8, 24, 72), "full": (4, 16, 64)}  # at width 8 the ViT is still learning after 8,000 steps
# One late measurement scatters by about its own size, and the next is nearly independent of it, so many are averaged.
RECIPES = {"quick": Recipe(300, LEARNING_RATE, late=3), "full": Recipe(3000, LEARNING_RATE, late=30, early_pieces=16)}
FULL_SEEDS = 10
FAMILIES: dict[Family, str] = {"text": "Llama on text", "pixels": "Llama on pixels", "classes": "ViT"}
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
        name = f"{FAMILIES[self.task.family]}, {backbone} backbone" + (", muP" if mup else "")
        return Sweep(training_run, widths, self.seeds, {"task": self.task, "recipe": recipe}, name)

    @property
    def summary(self) -> str:
        task, steps = self.task, self.recipe.steps
        data = Path(task.path).name if task.path else DEFAULT_DATA[task.family]
        return (
            f"{self.seeds} seeds of {steps:,} steps, which is {steps / load(task).batches:.2g} passes over {data} "
            f"(digest {task.digest})."
        )


@cache
def default_task(family: Family) -> Task:
    task = find_task(family)
    assert task, "the default images have labels"
    return task


def for_each_family(
    study: Callable[[Protocol, Settings], Study],
    tasks: Sequence[Task],
    quick_families: Sequence[Family] = ("text",),
    quick_seeds: int = 3,
) -> Callable[[Settings], AllOf]:
    """A claim's check on these tasks or, with none, on the default data."""

    def check(settings: Settings) -> AllOf:
        families, seeds = settings.by_profile(quick=(quick_families, quick_seeds), full=(list(FAMILIES), FULL_SEEDS))
        recipe, widths = RECIPES[settings.profile], WIDTHS[settings.profile]
        protocols = [Protocol(task, recipe, seeds, widths) for task in tasks or map(default_task, families)]
        return AllOf({FAMILIES[each.task.family]: study(each, settings) for each in protocols})

    return check
