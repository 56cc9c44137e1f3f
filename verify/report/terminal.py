"""Results in the terminal. Text is passed to rich as `Text`, which it never reads as markup."""

import math
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from slopecheck.verify.core.results import ClaimResult, Link, Results, RivalResult
from slopecheck.verify.core.text import one_line
from slopecheck.verify.report import papers, wording
from slopecheck.verify.report.numbers import significant

COLOURS = {"supported": "green", "refuted": "bold red", "inconclusive": "yellow", "out-of-domain": "dim"}
HEADINGS = ("claim", "predicted", "fitted", "99% interval", "tol.", "rivals", "verdict")
NARROWEST_ID = 8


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
    if results.claims:
        console.print(_table(results.claims, console))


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
    for line in filter(None, (claim.reason, claim.advice)):
        console.print(Padding(printable(line, console), (0, 0, 0, 2), expand=False))
    console.print()


def _table(claims: Iterable[ClaimResult], console: Console) -> Table:
    summary = [wording.summary_row(claim) for claim in claims]
    rows, (first, second) = [_cells(row, console) for row in summary], wording.pair_headings(summary)
    # Short of room, a heading is cut, and then long intervals and ids take two lines. Numbers stay whole.
    for heading in (first, first.replace("predicted", "pred.")):
        headings = (HEADINGS[0], heading, second, *HEADINGS[3:])
        widths = [max(len(heading), *(_width(row[index]) for row in rows)) for index, heading in enumerate(headings)]
        if sum(widths) + len(widths) - 1 <= console.width:
            break
    else:
        widths[3] = _interval_width(rows, console.width - sum(widths) + widths[0] + widths[3] - len(widths) + 1)
    widths[0] = max(NARROWEST_ID, min(widths[0], console.width - sum(widths[1:]) - len(widths) + 1))
    gap = int(sum(widths) + 2 * (len(widths) - 1) <= console.width)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, gap, 0, 0), pad_edge=False)
    for heading, width in zip(headings, widths, strict=True):
        is_text = heading in ("claim", "verdict")
        table.add_column(heading, justify="left" if is_text else "right", overflow="fold", max_width=width)
    for row in rows:
        table.add_row(*row)
    return table


def _interval_width(rows: list[list[Text]], room: int) -> int:
    """The intervals' part of the room that they share with the ids, chosen so that the table has the fewest lines."""
    narrowest = max(len(HEADINGS[3]), *(len(end) for row in rows for end in row[3].plain.split()))

    def lines(width: int) -> int:
        return sum(max(math.ceil(row[0].cell_len / (room - width)), 1 + (len(row[3]) > width)) for row in rows)

    return min(range(narrowest, room - NARROWEST_ID + 1), key=lines, default=narrowest)


def _cells(row: wording.Row, console: Console) -> list[Text]:
    figures = (*(value for _, value in row.pair), row.numbers.interval, row.tolerance, row.rivals)
    verdict = Text(row.claim.status, COLOURS[row.claim.status])
    if row.remark:
        verdict.append(f"\n({row.remark})")
    return [printable(row.claim.id, console), *(printable(figure or "-", console) for figure in figures), verdict]


def _width(cell: Text) -> int:
    return max(line.cell_len for line in cell.split(allow_blank=True))
