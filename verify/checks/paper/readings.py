"""The statements that a link may stand for: with or without its definitions, for whole numbers, in another base."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.general.formulas.conditions import Condition, counters
from slopecheck.theory.general.formulas.latex.symbols import (
    ANY_BASE,
    CALL,
    is_opaque,
    letters_in,
    sequences_in,
    settled,
)
from slopecheck.theory.general.formulas.names import REMAINDERS
from slopecheck.theory.general.formulas.rewriting import (
    ONE,
    ZERO,
    difference,
    infinite_end,
    negative,
    substituted,
    total,
    variable,
)
from slopecheck.theory.general.formulas.syntax import Node, read_tree
from slopecheck.theory.general.steps.statement import INEQUALITIES, Span, Statement, statement_of
from slopecheck.verify.checks.paper.definitions import Definition, Standing, keys_in, written_out
from slopecheck.verify.checks.paper.link import PaperLink
from slopecheck.verify.checks.paper.survey import scatter

COUNTING = frozenset("ijklmnMNKLDTdthr") | {"ell"}  # letters that are often whole numbers
_COUNTS = frozenset("ijklmnMN")
_OF_COUNTS = {"floor", "ceil", "binomial", "factorial"}
_DISCRETE = {*_OF_COUNTS, "sin", "cos"}
_SMOOTH = {"diff", "integral", "expect", "minimum"}
_GOLDEN, _CONJUGATE = read_tree("(1 + sqrt(5))/2"), read_tree("(1 - sqrt(5))/2")
_CONSTANTS = {"gamma": Node("constant", name="EulerGamma"), "I": read_tree("1")}
_CONSTANTS |= dict.fromkeys(["phi", "varphi", "tau", "Phi"], _GOLDEN)
_CONSTANTS |= dict.fromkeys(["phi_hat", "varphi_hat", "psi"], _CONJUGATE)
_ORDER: list[Standing] = ["stated", "firm", "loose", "old", "case"]


class NoLimit(TheoryError):
    """The link is about a limit, and none of its symbols is said to have one."""


@dataclass(frozen=True)
class Reading:
    """`stated` are the symbols whose range a comment gives. `manner` completes "It holds ..."."""

    statement: Statement
    stated: frozenset[str]
    used: tuple[Definition, ...] = ()
    manner: str = ""
    least: Standing = "stated"
    is_customary: bool = False  # a letter such as φ stands for its usual constant
    counts: tuple[str, ...] = ()  # taken to be whole for where they stand

    @property
    def standing(self) -> Standing:
        return max([self.least, *(definition.standing for definition in self.used)], key=_ORDER.index)

    @property
    def relates_unknowns(self) -> bool:
        """Whether a side has something of unknown meaning that the other lacks, or each has symbols of its own."""
        left, right = (
            side.free.difference(self.statement.sizes) for side in (self.statement.left, self.statement.right)
        )
        return any(map(is_opaque, left ^ right)) or bool(left - right - self.stated and right - left - self.stated)

    @property
    def passing(self) -> frozenset[str]:
        return frozenset(definition.key for definition in self.used if definition.is_passing)

    @property
    def unstated(self) -> list[str]:
        return [span.name for span in self.statement.spans if span.name not in self.stated]


def readings_of(link: PaperLink) -> Iterator[Reading]:
    """The plainest first. It raises the first error if there is none."""
    errors, seen = [], set()
    for definitions in _choices(link):
        try:
            used: list[Definition] = []
            left, right = (written_out(side, definitions, used) for side in (link.left, link.right))
            if (left, right) not in seen:
                plain = _reading(link, left, right, definitions, tuple(dict.fromkeys(used)))
                seen.add((left, right))
                yield plain
                if plain.relates_unknowns:
                    continue
                if ANY_BASE in {node.name for side in (left, right) for node in side.walk() if node.kind == "log"}:
                    for base in (2, 10):
                        other = _reading(link, left, right, definitions, plain.used, base)
                        yield replace(other, manner=f"with logarithms to base {base}", least="loose")
                yield from _variations(plain)
        except TheoryError as error:
            errors.append(error)
    if not seen:
        raise errors[-1] if isinstance(errors[-1], NoLimit) else errors[0]


def reading_with(link: PaperLink, definitions: Iterable[Definition]) -> Reading:
    chosen, used = {definition.key: definition for definition in definitions}, list[Definition]()
    left, right = (written_out(side, chosen, used) for side in (link.left, link.right))
    return _reading(link, left, right, chosen, tuple(dict.fromkeys(used)))


def _choices(link: PaperLink) -> Iterator[dict[str, Definition]]:
    """No definition; those of the symbols on one side only, step by step; all of them; and then one at a time."""
    readable = [definition for definition in link.definitions if definition.body]
    likeliest = {d.key: d for d in reversed(link.definitions) if d.standing != "case"}
    stated = {key: definition for key, definition in likeliest.items() if definition.standing == "stated"}
    yield (chosen := stated)
    for _ in range(4):
        try:
            left, right = (set(keys_in(written_out(side, chosen, []))) for side in (link.left, link.right))
        except TheoryError:
            break
        yield (chosen := chosen | {key: likeliest[key] for key in (left ^ right) & likeliest.keys()})
    yield likeliest
    for definition in readable:
        yield stated | {definition.key: definition}
        yield chosen | {definition.key: definition}
    yield {definition.key: definition for definition in reversed(readable)}


def _reading(
    link: PaperLink,
    left: Node,
    right: Node,
    definitions: Mapping[str, Definition],
    used: tuple[Definition, ...],
    base: int | None = None,
) -> Reading:
    if "Omega" in left.kinds | right.kinds:
        raise TheoryError("it has an order where none is read")
    sequences = sequences_in(left, right)
    is_asymptotic = link.relation in {"~", *REMAINDERS} or not right.kinds.isdisjoint(REMAINDERS)
    _check_sizes((left, right), {limit.variable for limit in link.limits if is_asymptotic})
    left, right = settled(left, sequences, base), settled(right, sequences, base)
    _check_calculus(left, right)
    names = left.free | right.free
    limits = [x for x in link.limits if x.variable in names] if is_asymptotic or link.relation in INEQUALITIES else []
    if is_asymptotic and not limits:
        raise NoLimit("no limit is given in any of its symbols")
    limits = [replace(limit, target=limit.target and settled(limit.target, ())) for limit in limits]
    stated = {key: definition for key, definition in definitions.items() if definition.standing == "stated"}
    assumed = _bearing_on(names, [_settled(c, stated, sequences) for c in link.assumed])
    conditions = [*assumed, *_bearing_on(names, [_settled(c, definitions, sequences) for c in link.beside])]
    everything = names.union(*map(_names, conditions), *(limit.target.free for limit in limits if limit.target))
    counts, whole = counters(left, right), link.whole | (_chosen(left, right) - link.real)
    conditions += (choosable := list(_choosable((left, right), whole)))
    spans = [
        _span(name, conditions, replace(link, whole=whole), name in counts, name in sequences)
        for name in sorted(everything)
    ]
    conditions = [c for c in conditions if not _names(c) & sequences] + list(_orderly(left, right))
    fixed = [span for span in spans if span.name not in {limit.variable for limit in limits}]
    conditions += [Condition(ZERO, variable(s.name), True) for s in fixed if _is_assumed_positive(s, conditions)]
    statement = statement_of(
        left, link.relation, right, spans, limits if is_asymptotic or not sequences else (), conditions
    )
    if choosable and next(scatter(statement), None) is None:
        statement = replace(statement, conditions=tuple(c for c in statement.conditions if c not in choosable))
    declared = {name.partition("_")[0] if name.partition("_")[0] in sequences else name for name in link.real}
    known = frozenset(declared.union(link.whole, *map(_names, assumed)))
    return Reading(statement, known, used, counts=tuple(sorted(whole - link.whole - counts - set(statement.sizes))))


def _is_assumed_positive(span: Span, conditions: Sequence[Condition]) -> bool:
    return (
        span.low == 0
        and not span.sequence
        and not any(c.larger.name == span.name and not c.smaller.free for c in conditions)
    )


def _check_sizes(trees: Iterable[Node], sizes: set[str]) -> None:
    """As k grows, a_k is no constant."""
    for node in (node for tree in trees for node in tree.walk()):
        if node.kind == "element" and any(index.free & sizes for index in node.args[1:]):
            raise TheoryError(f"{node.args[0].name.removesuffix(CALL)} is not given by a formula")
        if node.kind == "name" and is_opaque(node.name) and letters_in(node.name) & sizes:
            raise TheoryError(f"{node.name} is not given by a formula")


def _check_calculus(*trees: Node) -> None:
    for node in (node for tree in trees for node in tree.walk()):
        if node.kind == "diff" and node.args[1].name not in node.args[0].free:
            raise TheoryError(f"it does not say how what is differentiated depends on {node.args[1].name}")
        if node.kind == "diff" and node.args[1].name in counters(node.args[0]):
            raise TheoryError(f"it differentiates by {node.args[1].name}, which counts terms")
        if node.kind in _SMOOTH or (node.kind == "sum" and any(map(infinite_end, node.args))):
            own = set(node.binding()[1] or [node.args[1].name])
            if unknown := [part for part in node.args[0].walk() if part.kind == "element" and part.free & own]:
                raise TheoryError(f"{unknown[0].args[0].name.removesuffix(CALL)} is not given by a formula")


def _names(condition: Condition) -> frozenset[str]:
    return condition.smaller.free | condition.larger.free


def _settled(condition: Condition, definitions: Mapping[str, Definition], sequences: Iterable[str]) -> Condition:
    def side(tree: Node) -> Node:
        tree = written_out(tree, definitions, [])
        is_general = tree.kind == "element" and tree.args[1].kind == "name" and tree.args[0].name in sequences
        return tree.args[0] if is_general else settled(tree, ())

    return replace(condition, smaller=side(condition.smaller), larger=side(condition.larger))


def _bearing_on(names: frozenset[str], conditions: Sequence[Condition]) -> list[Condition]:
    for _ in conditions:
        names = names.union(*(_names(condition) for condition in conditions if _names(condition) & names))
    return [condition for condition in conditions if _names(condition) & names]


def _chosen(*trees: Node) -> frozenset[str]:
    """The n and k of a binomial coefficient, a factorial, a floor or (-1)^n."""
    inside = (
        node.free & tree.free
        for tree in trees
        for node in tree.walk()
        if node.kind in _OF_COUNTS or (node.kind == "^" and node.args[0] == negative(ONE))
    )
    smooth = {node.args[1].name for tree in trees for node in tree.walk() if node.kind == "diff"}
    return frozenset(name for name in set[str]().union(*inside) - smooth if name.partition("_")[0] in _COUNTS)


def _choosable(trees: Sequence[Node], whole: frozenset[str]) -> Iterator[Condition]:
    """Nobody means to choose more than there are."""
    for tree in trees:
        for node in (node for node in tree.walk() if node.kind == "factorial" and node.args[0].kind == "+"):
            yield from [Condition(ZERO, node.args[0], strict=False)] * (set() < node.free <= whole & tree.free)
        for top, bottom in (node.args for node in tree.walk() if node.kind == "binomial" and node.free <= tree.free):
            is_count = top.kind in {"name", "+"} or (top.number > 0 and top.number % 1 == 0)
            if is_count and bottom.free and top.free | bottom.free <= whole:
                yield from (Condition(ZERO, bottom, strict=False), Condition(bottom, top, strict=False))


def _orderly(*trees: Node) -> Iterator[Condition]:
    """A sum is meant to have terms."""
    for tree in trees:
        for node in tree.walk():
            if node.kind in {"sum", "product"}:
                first, last = node.args[2:]
                if not (infinite_end(first) or infinite_end(last)) and set() < first.free | last.free <= tree.free:
                    yield Condition(first, last, strict=False)


def value_of(tree: Node) -> Fraction | None:
    """The value of a plain fraction."""
    values = [value for arg in tree.args if (value := value_of(arg)) is not None]
    if len(values) < len(tree.args) or (tree.kind == "reciprocal" and not values[0]):
        return None
    if tree.kind in {"negative", "reciprocal"}:
        return -values[0] if tree.kind == "negative" else 1 / values[0]
    return tree.number if tree.kind == "number" else Fraction(math.prod(values)) if tree.kind == "*" else None


def bounds_of(name: str, conditions: Iterable[Condition]) -> tuple[Fraction | float, Fraction | float]:
    own, low, high = Node("name", name=name), list[Fraction | float](), list[Fraction | float]()
    for condition in conditions:
        if condition.larger == own and (value := value_of(condition.smaller)) is not None:
            low.append(value)
        if (
            condition.smaller in (own, size := Node("abs", (own,)))
            and (value := value_of(condition.larger)) is not None
        ):
            high.append(value)
            low += [-value] * (condition.smaller == size)
    return max(low, default=-math.inf), min(high, default=math.inf)


def _span(name: str, conditions: Sequence[Condition], link: PaperLink, counts: bool, is_sequence: bool) -> Span:
    """A symbol with no lower bound is first taken to be positive."""
    low, high = bounds_of(name, conditions)
    is_real = any(name in {real, real.partition("_")[0] * is_sequence} for real in link.real)
    if low == -math.inf and high > 0 and not is_real:
        low = Fraction(counts or name in link.whole)
    return Span(name, low, high, whole=name in link.whole, sequence=is_sequence)


def _variations(plain: Reading) -> Iterator[Reading]:
    statement = plain.statement
    sides = Node("+", (statement.left, statement.right))
    real = [span.name for span in statement.spans if not (span.whole or span.sequence)]
    signed = any(node.kind == "^" and "negative" in node.args[0].kinds and node.args[1].free for node in sides.walk())
    usual = [name for name in real if name.partition("_")[0] in COUNTING]
    is_discrete = bool(signed or sides.kinds & _DISCRETE)
    if usual and (is_discrete or statement.relation in INEQUALITIES):
        yield replace(plain, statement=with_whole(statement, usual), manner=f"for whole {', '.join(usual)}")
    if real != usual and is_discrete:
        yield replace(plain, statement=with_whole(statement, real), manner="for whole numbers", least="case")
    yield from _rounded(plain)
    if constants := {name: _CONSTANTS[name] for name in plain.unstated if name in _CONSTANTS and name in real}:
        left, right = (substituted(side, constants) for side in (statement.left, statement.right))
        manner = f"with the customary {' and '.join(constants)}"
        spans = tuple(span for span in statement.spans if span.name not in constants)
        kept = tuple(condition for condition in statement.conditions if _names(condition).isdisjoint(constants))
        fixed = replace(statement, left=left, right=right, spans=spans, conditions=kept)
        least: Standing = "case" if "I" in constants or plain.used else "old"
        yield replace(plain, statement=fixed, manner=manner, least=least, is_customary=least == "old")
    if (loose := tuple(map(_sums_extended, sides.args))) != sides.args:
        manner = "if a sum runs over the terms after it, which needs brackets"
        yield replace(plain, statement=replace(statement, left=loose[0], right=loose[1]), manner=manner, least="case")


def _rounded(plain: Reading) -> Iterator[Reading]:
    """A result may be rounded or cut off, by less than a unit. Where inputs are rounded too, their errors add up."""
    statement = plain.statement
    left, right = ([n.number for n in side.walk() if _rounding(n.number)] for side in (statement.left, statement.right))
    if not (tolerance := min(sum(map(_rounding, left + right)), 0.1)):
        return
    is_copied = len(left) <= 1 == len(right) and statement.left.kinds <= {"number", "name", "*", "reciprocal"}
    is_copied = is_copied and (not left or sum(node.kind == "number" for node in gap_of(statement).walk()) == 2)
    if is_copied:
        tolerance = 0.999 / (1 / max(map(_rounding, left + right)) + 1)
    rounded = replace(plain, statement=replace(statement, tolerance=tolerance), manner="to the digits given")
    yield replace(rounded, least="loose" if tolerance < 0.05 else "case")
    if not is_copied or tolerance < 0.005:
        yield replace(rounded, statement=replace(statement, tolerance=min(5 * tolerance, 0.05)), least="case")


def with_whole(statement: Statement, names: Sequence[str]) -> Statement:
    spans = [replace(s, whole=True) if s.name in names and s.high - s.low > 1 else s for s in statement.spans]
    return statement_of(
        statement.left, statement.relation, statement.right, spans, statement.limits, statement.conditions
    )


def _rounding(value: Fraction) -> float:
    """One unit in the last place of a decimal, relative to it. A single digit, as in 0.5, is taken as exact."""
    places = next((count for count in range(40) if (value * 10**count).denominator == 1), 0)
    digits = int(value * 10**places)
    return 1 / digits if places and digits > 9 else 0.0


def _sums_extended(node: Node) -> Node:
    args = tuple(map(_sums_extended, node.args))
    for place, term in enumerate(args[:-1] if node.kind == "+" else ()):
        if term.kind == "sum" and not any(later.kinds & {"sum", *REMAINDERS} for later in args[place + 1 :]):
            body = total(term.args[0], *args[place + 1 :])
            return total(*args[:place], replace(term, args=(body, *term.args[1:])))
    return replace(node, args=args)


def gap_of(statement: Statement) -> Node:
    return difference(statement.left, statement.right)
