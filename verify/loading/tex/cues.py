"""What the prose and the brackets of a paper give away. No cue refutes a link that the numbers do not."""

import re

from slopecheck.theory.general.formulas.latex.words import Words
from slopecheck.verify.checks.paper.link import Cue
from slopecheck.verify.loading.tex.document import Part

_DENIED = re.compile(
    r"fallac|\bmodulo\b|not (true|hold|valid|the case)|\bna[iï]ve"
    r"|zeta.function regul|analytic(ally)? continu|\b(wrong|mistake|erroneous)|-adic|regulari[sz]ation"
    r"|\btropical|\bnim\b|in (binary|ternary|base\b)|boolean (algebra|arithmetic)|ces.{1,3}ro",
    re.IGNORECASE,
)
_CONTRADICTION = re.compile(r"contradict|absurd|impossib|\b(never|cannot|false|no (such|\w+ )?solution)", re.IGNORECASE)
_LEFT_OUT = re.compile(r"\b(drop|neglect|ignor|omit|discard|absorb|up to\b|keeping only)", re.IGNORECASE)
_APPROXIMATE = re.compile(r"\b(approximat|to \w+ order)", re.IGNORECASE)
_TEST = re.compile(r"\b(satisf|iff\b|only if|whether|(precisely|exactly) (when|if))", re.IGNORECASE)
_GOAL = re.compile(r"\b(show|prove|claim|verify|check) that|induct", re.IGNORECASE)
_NEGATIVE = re.compile(r"(?<!non-)\bnegative\b|non-?positive", re.IGNORECASE)
_POSED = re.compile(
    r"\b(suppos|assum|solv|solution|setting|set\b|if\b|iff\b|whe(n|ther)\b|condition|constrain|requir|impos|balanc"
    r"|equat(e|ing)|satisf|such that|provided|as long as|root|fixed.point|choos|need|want|must)",
    re.IGNORECASE,
)
_DEFINING = re.compile(
    r"\b(let|defin\w*|consider|take|put|set|given|where|denot\w*|introduc\w*)\b[^,]*$", re.IGNORECASE
)
_INTRODUCING = re.compile(
    r"\b(let|suppose|assume|consider|given|any|some|all|every|function|sequence)\s*$", re.IGNORECASE
)
_DIVISORS = re.compile(
    r"\b(even|odd|powers? of|divi(sible|des)|multiples? of|parity|ignor\w+ (the )?(floor|round))\b", re.I
)
_ALGEBRA = re.compile(
    r"abelian|homomorphi|subgroup|\brings?\b|characteristic (\$|\d|two)|commutator|anti-?commut|quaternion|\bmodulo\b"
    r"|congruen|nilpotent|idempotent|finite field|grassmann|boolean"
    r"|\b(ordinal|cardinal|coset|ideal)s\b|\bordinal\b|p.adic|automorphi",
    re.IGNORECASE,
)
_SYMBOLS = re.compile(r"-?(\((\\frac\{[^{}]*\}\{[^{}]*\}|\d+)\))+")
_CLASSES = re.compile(r"(^|[-+\d\]])\[[^-+\[\]]*\](?![_^])|\[\d+\]$")


def _lead(part: Part) -> str:
    """The sentence that leads into a display."""
    return re.split(r"[.?!¶]\s", part.before.rstrip(" .¶"))[-1]


def _around(part: Part) -> str:
    return f"{_lead(part)} {part.after.lstrip(' .¶').partition('¶')[0][:160]}"


def denial(part: Part) -> str:
    return "the prose around it may deny it" * bool(_DENIED.search(_around(part)))


def cues_of(part: Part) -> frozenset[Cue]:
    found: dict[Cue, object] = {
        "contradiction": _CONTRADICTION.search(_around(part)),
        "omission": _LEFT_OUT.search(_lead(part)),
        "approximation": _APPROXIMATE.search(_lead(part)),
    }
    return frozenset(cue for cue in found if found[cue])


def is_a_test(part: Part) -> bool:
    """Whether the prose gives an equation that some values meet and others do not, so that it defines nothing."""
    return bool(_TEST.search(_lead(part)))


def is_goal(part: Part) -> bool:
    return bool(_GOAL.search(_lead(part)))


def speaks_of_negatives(part: Part) -> bool:
    return bool(_NEGATIVE.search(part.prose + part.after))


def is_posed(part: Part) -> bool:
    """Whether the prose introduces an equation or a condition that is to be met."""
    return bool(_POSED.search(_lead(part)))


def is_defining(part: Part) -> bool:
    return bool(_DEFINING.search(_lead(part)))


def introduced(part: Part) -> str:
    """The symbol that gets a new meaning here with no formula, as in "let f be even" or f: A → B."""
    words = [token.text for token in part.tokens[:8] if token.text != " "] if part.kind == "inline" else []
    is_new = words[1:2] == [r"\colon"] or (words[1:2] == [":"] and words[2:3] != ["="])
    is_alone = len(words) == 1 or (words[1:2] == ["("] and words[3:] == [")"])
    return words[0].lstrip("\\") if is_new or (is_alone and _INTRODUCING.search(part.before)) else ""


def named_constant(part: Part) -> str:
    words = [token.text for token in part.tokens]
    is_named = len(words) == 1 and re.search(r"\b(constant|number|integer|real)s? (\$,? (and )?)*$", part.before)
    return words[0].lstrip("\\") if is_named else ""


def speaks_of_divisors(part: Part) -> bool:
    return bool(_DIVISORS.search(part.prose + part.after))


def words_of_algebra(part: Part) -> int:
    return len(_ALGEBRA.findall(part.prose))


def odd_marks(side: Words) -> str:
    """Brackets that group nothing may be a Legendre symbol, a cycle, a residue class or a floor."""
    typed = "".join(side)
    if side[-1:] == ("!",) and "".join(side[-2:-1]) not in set("ijklmnrMN)}"):
        return "its ! may end a sentence"
    return "its brackets may have a meaning of their own" * bool(_SYMBOLS.fullmatch(typed) or _CLASSES.search(typed))
