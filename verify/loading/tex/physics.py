"""The notation of the physics package, written out in plain LaTeX."""

from slopecheck.theory.general.formulas.latex.meanings import TRIGONOMETRIC
from slopecheck.theory.general.formulas.latex.words import commands
from slopecheck.verify.loading.tex.stream import Stream, Tokens
from slopecheck.verify.loading.tex.tokens import Token

_DERIVATIVES = dict.fromkeys(commands("dv derivative"), "d") | dict.fromkeys(commands("pdv pderivative"), r"\partial")
_WITH_A_POWER = commands(" ".join(TRIGONOMETRIC) + " log ln")
_BRACKETED = {r"\pqty": ("(", ")"), r"\bqty": ("[", "]"), r"\Bqty": (r"\{", r"\}"), r"\vqty": ("|", "|")}


def written_plainly(call: Token, stream: Stream) -> Tokens | None:
    """What a command stands for, with its arguments taken from the stream. None if it is not one of the package's."""

    def made(*parts: str | Tokens) -> Tokens:
        return [t for part in parts for t in ([call._replace(text=part)] if isinstance(part, str) else part)]

    def raised(order: Tokens | None) -> Tokens:
        return made("^", "{", order, "}") if order else []

    def groups(most: int) -> list[Tokens]:
        return [stream.argument() for _ in range(most) if stream.peek() == "{"]

    word = call.text
    if word in commands("dd differential"):
        return made(r"\mathrm", "{", "d", "}", raised(stream.option()), *groups(1))
    if word in _DERIVATIVES:
        stream.accept("*")
        d, order, first = _DERIVATIVES[word], stream.option(), stream.argument()
        others = groups(1 if d == "d" else 2)
        above, below = (first, others) if others else ([], [first])
        above = made("(", above, ")") if any(token.text in {"+", "-"} for token in above) else above
        names = [token for name in below for token in made(d, name, raised(order))]
        return made(r"\frac", "{", d, raised(made("2") if len(below) == 2 else order), above, "}", "{", names, "}")
    if word in commands("qty quantity") and stream.peek() in {"(", "[", "|"}:
        return []
    if word in _BRACKETED:
        return made(_BRACKETED[word][0], stream.argument(), _BRACKETED[word][1])
    if word in commands("eval evaluated") and stream.peek() == "{":
        return made("(", stream.argument(), ")", "|")
    if word == r"\order" and stream.peek() == "{":
        return made("O", "(", stream.argument(), ")")
    if word in _WITH_A_POWER and stream.peek() == "[":
        inside = stream.option() or []
        is_power = stream.peek() == "("
        return made(word, raised(inside)) if is_power else made(word, "(", inside, ")")
    return None
