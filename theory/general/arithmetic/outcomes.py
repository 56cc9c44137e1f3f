"""The ways in which evaluating a formula can end without a number."""

from dataclasses import dataclass


class Undefined(Exception):
    """The formula has no real value here. The message completes "the left side ..."."""


class Imprecise(Exception):
    """The formula may have a value here, but its error could not be kept small. A message, if any, says why."""


class OutOfWork(Exception):
    """The budget is spent."""


Failures = dict[int, Undefined | Imprecise]  # why rows of a batch have no value, where that is known


@dataclass
class Budget:
    """Work that is left, in rough microseconds. It is counted, not timed, so a verdict is the same on any machine."""

    left: float

    def spend(self, work: float) -> None:
        self.left -= work
        if self.left < 0:
            raise OutOfWork
