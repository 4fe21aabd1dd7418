from functools import partial

import pytest

from benchmarks.speed import timing
from benchmarks.speed.tables import format_figure, format_markdown_lines


@pytest.fixture
def spend(monkeypatch):
    """Moves a clock that otherwise stands still."""
    spent = []
    monkeypatch.setattr(timing.time, "perf_counter", lambda: sum(spent))
    return spent.append


def test_jobs_alternate_and_the_warm_up_is_not_counted(spend):
    order, durations = [], {"a": iter([100, 1, 2, 3, 4, 50]), "b": iter([0, 9, 8, 7, 6, 5])}

    def job(name):
        order.append(name)
        spend(next(durations[name]))

    assert timing.measure_median_seconds({name: partial(job, name) for name in "ab"}) == {"a": 3, "b": 7}
    assert order == ["a", "b"] * 6


def test_best_batch_size_is_judged_warm(spend):
    durations = {8: iter([1, 5]), 32: iter([90, 2]), 128: iter([3, 3])}
    assert timing.find_best_batch_size(lambda size: spend(next(durations[size])), durations) == 32


def test_table_of_a_comparison(spend):
    ours, theirs, fp32 = (partial(spend, seconds) for seconds in (2, 10, 4))
    row = timing.compare("Tagging", "Peer", ours=ours, theirs=theirs, ours_fp32=fp32, amount=24_690, unit="words")
    assert list(format_markdown_lines([row, row])) == [
        "| Work | Peer | Ratio | In fp32 | Ours a second | Peer a second | Note |",
        "| --- | --- | --- | --- | --- | --- | --- |",
        *["| Tagging | Peer | 5x | 2.5x | 12,300 words | 2,470 |  |"] * 2,
    ]


@pytest.mark.parametrize(("value", "text"), [(0.001234, "0.00123"), (99.97, "100"), (1_234_567, "1,230,000")])
def test_figures_have_three_digits(value, text):
    assert format_figure(value) == text
