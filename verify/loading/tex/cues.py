"""What the prose and the brackets of a paper give away. A cue can keep a link from being refuted, and no more."""

import re

from slopecheck.theory.general.formulas.latex.words import Words
from slopecheck.verify.loading.tex.document import Part

_DENIED = re.compile(r"contradict|absurd|impossib|fallac|\bmodulo\b|not (true|hold|valid|the case)|\bna[iï]ve", re.I)
_POSED = re.compile(
    r"\b(suppos|assum|solv|solution|setting|set\b|if\b|iff\b|whe(n|ther)\b|condition|constrain|requir|impos|balanc"
    r"|equat(e|ing)|satisf|such that|provided|as long as|root|fixed.point|choos|need|want|must)",
    re.IGNORECASE,
)
_ALGEBRA = re.compile(
    r"abelian|homomorphi|subgroup|\brings?\b|characteristic (\$|\d|two)|commutator|anti-?commut|quaternion|\bmodulo\b"
    r"|congruen|nilpotent|idempotent|finite field|grassmann|boolean|\bordinals?\b",
    re.IGNORECASE,
)
_SYMBOLS = re.compile(r"-?(\((\\frac\{[^{}]*\}\{[^{}]*\}|\d+)\))+")
_CLASSES = re.compile(r"(^|[-+\d\]])\[[^-+\[\]]*\](?![_^])")


def _lead(part: Part) -> str:
    """The sentence that leads into a display."""
    return re.split(r"[.?!¶]\s", part.before.rstrip(" .¶"))[-1]


def denial(part: Part) -> str:
    following = part.after.lstrip(" .¶").partition("¶")[0][:120]
    return "the prose around it may deny it" * bool(_DENIED.search(f"{_lead(part)} {following}"))


def is_posed(part: Part) -> bool:
    """Whether the prose introduces an equation or a condition that is to be met."""
    return bool(_POSED.search(_lead(part)))


def words_of_algebra(part: Part) -> int:
    return len(_ALGEBRA.findall(part.prose))


def odd_brackets(side: Words) -> str:
    """Brackets that group nothing may be a Legendre symbol, a cycle, a residue class or a floor."""
    typed = "".join(side)
    return "its brackets may have a meaning of their own" * bool(_SYMBOLS.fullmatch(typed) or _CLASSES.search(typed))
