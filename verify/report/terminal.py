"""Results in the terminal. Text is passed to rich as `Text`, which it never reads as markup."""

import re
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

from slopecheck.verify.core.results import ClaimResult, Link, Results, RivalResult
from slopecheck.verify.core.text import one_line
from slopecheck.verify.report import papers, wording
from slopecheck.verify.report.numbers import significant

COLOURS = {"supported": "green", "refuted": "bold red", "inconclusive": "yellow", "out-of-domain": "dim"}
HEADINGS = ("claim", "predicted", "fitted", "99% interval", "tol.", "rivals", "verdict")
# A command or a formula that ends a message is printed on one line, so that it can be copied.
_TO_COPY = re.compile(r"(?<=: )(?=slopecheck \w+ )|(?<=It holds with the right side )")


def print_summary(results: Results, console: Console) -> None:
    """Print the reasons that the table of predicted against fitted cannot show, and end on that table."""
    if papers.tally(results):
        _print_links(results, console)
        if not (results := papers.without_links(results)).claims:
            return
    for claim in results.claims:
        if claim.status != "supported" or wording.remark(claim) or claim.predicted is None:
            _print_reason(claim, console)
    rivals = ". Rivals: refuted/tried" if any(claim.rivals for claim in results.claims) else ""
    console.print(Text(wording.tally(results.claims) + rivals))
    for line in _table(results.claims, console) if results.claims else ():
        console.print(line)


def _print_links(results: Results, console: Console) -> None:
    """One line a link, never wrapped, for an editor to follow. A skipped one shows if a comment would help it."""
    entries = [*(entry for entry in papers.skipped(results) if _is_shown(entry)), *papers.judged(results)]
    files = list(dict.fromkeys(entry.file for entry in entries))
    for entry in sorted(entries, key=lambda entry: (entry.verdict == "refuted", files.index(entry.file), entry.line)):
        place, said = (printable(text, console) for text in (entry.place, f"{entry.reason} {entry.advice}"))
        verdict = Text(entry.verdict, COLOURS.get(entry.verdict, "dim"))
        console.print(Text.assemble(place, ": ", verdict, ": ", said), soft_wrap=True)
    console.print(Text(papers.tally(results)), soft_wrap=True)


def _is_shown(skipped: papers.Entry) -> bool:
    return bool(skipped.advice) or skipped.reason.startswith(("The file", "The display"))


def describe(claim: ClaimResult) -> str:
    """One claim in plain text: verdict, figures, links with the broken one named, rivals and advice."""
    lines = [f"{one_line(claim.id)}: {wording.verdict(claim)}"]
    fields = [
        ("claim", claim.statement),
        ("reason", claim.reason),
        ("parameters", ", ".join(f"{name} = {value}" for name, value in claim.parameters.items())),
        ("quantity", claim.quantity),
        *wording.headline_numbers(claim),
        ("broken link", ", ".join(link.name for link in claim.links if link.status == "fails")),
        *_under("links", map(_link_line, claim.links)),
        *_under("rivals", map(_rival_line, claim.rivals)),
        *_under("notes", claim.notes),
        ("advice", claim.advice),
    ]
    lines += [f"  {name:<13} {one_line(value)}" for name, value in fields if value.strip()]
    return "\n".join(lines)


def printable(text: str, console: Console, style: str = "") -> Text:
    """Anyone's text, on one line and in characters that the console can encode."""
    return Text(one_line(text).encode(console.encoding, "backslashreplace").decode(console.encoding), style)


def _under(heading: str, lines: Iterable[str]) -> list[tuple[str, str]]:
    return [("" if index else heading, line) for index, line in enumerate(lines)]


def _link_line(link: Link) -> str:
    figures = ", ".join(" ".join(pair) for pair in wording.comparison(wording.numbers_of(link)))
    return f"{link.name} ({link.status}): {link.detail}" + (f" ({figures})" if figures else "")


def _rival_line(rival: RivalResult) -> str:
    predicts = "" if rival.predicted is None else f", predicts {significant(rival.predicted, 4)}"
    return f"{rival.name} ({rival.status}{predicts})" + (f": {rival.detail}" if rival.detail else "")


def _print_reason(claim: ClaimResult, console: Console) -> None:
    name = printable(claim.id, console, "bold")
    console.print(Text.assemble(name, ": ", (wording.verdict(claim), COLOURS[claim.status])))
    for text in (claim.reason, claim.advice):
        prose, *to_copy = _TO_COPY.split(text, maxsplit=1)
        lines = list(printable(prose, console).wrap(console, max(1, console.width - 2))) if prose.strip() else []
        for line in [*lines, *(Text("  ") + printable(piece, console) for piece in to_copy)]:
            line.rstrip()
            console.print(Text("  ") + line, soft_wrap=True)
    console.print()


def _table(claims: Iterable[ClaimResult], console: Console) -> list[Text]:
    """Ids and numbers stay whole. Short of room, a grid's id stands once above its points, and a long id alone."""
    summary = [wording.summary_row(claim) for claim in claims]
    first, second = wording.pair_headings(summary)
    figures = [_figures(row, console) for row in summary]
    longest = max(len(HEADINGS[0]), *(printable(row.claim.id, console).cell_len for row in summary))
    verdicts = [word for row in summary for word in (row.claim.status, f"({row.remark})")]
    for gap, heading in ((2, first), (1, first), (1, first.replace("predicted", "pred."))):
        headings = [heading, second, *HEADINGS[3:-1]]
        widths = [max(map(len, column)) for column in zip(headings, *figures, strict=True)]
        room = console.width - sum(widths) - gap * (len(widths) + 1) - max(map(len, verdicts))
        if room >= longest:
            break
    start = max(0, min(room, longest)) + gap

    def lines(name: Text, cells: Sequence[str], verdict: Text) -> list[Text]:
        shown = " " * start + "".join(cell.rjust(width) + " " * gap for cell, width in zip(cells, widths, strict=True))
        if shown[: name.cell_len + 1].isspace():
            return [Text.assemble(name, shown[name.cell_len :], verdict)]
        return [name, Text.assemble(shown, verdict)]

    table = lines(Text(HEADINGS[0], "bold"), headings, Text(HEADINGS[-1]))
    table[-1].stylize("bold")
    before_verdict = table[-1].cell_len - len(HEADINGS[-1])
    table.append(Text(("-" if console.options.ascii_only else "─") * (before_verdict + max(map(len, verdicts)))))
    for grid, rows in wording.grouped(summary):
        is_folded = bool(grid) and any(printable(row.claim.id, console).cell_len > room for row in rows)
        table += [printable(grid, console)] * is_folded
        for row in rows:
            name = Text(" ") + _point(row, console) if is_folded else printable(row.claim.id, console)
            table += lines(name, _figures(row, console), Text(row.claim.status, COLOURS[row.claim.status]))
            table += [Text(" " * before_verdict + f"({row.remark})", COLOURS[row.claim.status])] * bool(row.remark)
    return table


def _point(row: wording.Row, console: Console) -> Text:
    """With Greek letters, which are shorter, if the console has them."""
    names = [name if console.options.ascii_only else wording.in_greek(name) for name, _ in row.point]
    return printable(",".join(f"{name}={value}" for name, (_, value) in zip(names, row.point, strict=True)), console)


def _figures(row: wording.Row, console: Console) -> list[str]:
    figures = (*(value for _, value in row.pair), row.numbers.interval, row.tolerance, row.rivals)
    return [printable(figure or "-", console).plain for figure in figures]
