"""Markdown tables, printed a row at a time."""

from collections.abc import Iterable, Iterator

from benchmarks.speed.timing import Row

Cells = dict[str, str]  # by column


def format_figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def _format_row(row: Row) -> Cells:
    return {
        "Work": row.work,
        "Peer": row.peer,
        "Ratio": f"{format_figure(row.ratio)}x",
        "In fp32": f"{format_figure(row.peer_seconds / row.fp32_seconds)}x" if row.fp32_seconds else "",
        "Ours a second": f"{format_figure(row.amount / row.seconds)} {row.unit}",
        "Peer a second": format_figure(row.amount / row.peer_seconds),
        "Note": row.note,
    }


def format_markdown_lines(rows: Iterable[Row | Cells]) -> Iterator[str]:
    for number, row in enumerate(rows):
        cells = _format_row(row) if isinstance(row, Row) else row
        lines = [cells.values()] if number else [cells.keys(), ["---"] * len(cells), cells.values()]
        yield from (f"| {' | '.join(line)} |" for line in lines)
