"""The ways in which an expansion can stop short. Each message is a reason that a user can read."""

import sympy


class NotDerived(Exception):
    """No law was found on this part of the domain."""


class NoValue(NotDerived):
    """The formula has no real, finite value here."""


class TooFewTerms(NotDerived):
    """What is wanted is hidden in a remainder. Longer series may show it."""


class Unproved(NotDerived):
    """A sign was asked for that the conditions so far do not fix, where no new condition may be added."""


class SignChange(NotDerived):
    """`expression` changes sign inside the range of a variable of integration, so that range must be split."""

    def __init__(self, variable: sympy.Symbol, expression: sympy.Expr) -> None:
        super().__init__("a part of the formula keeps changing sign, or changes it at a place that was not found")
        self.variable, self.expression = variable, expression
        self.equation: object = None  # the whole expansion that vanishes there, if the caller knows it
