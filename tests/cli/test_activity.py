"""What progress prints where stderr is no terminal. The times are made up, and nothing waits."""

import itertools

from coord.base import progress
from coord.cli import activity, monitor
from coord.cli.progress import show_study
from coord.client import resolve
from coord.schema.results import TrialResult
from tests.support import trials
from tests.support.virtual import Simulation


def printed(capsys, display, moments):
    """Draw each moment, whose last item is its time, and return what was printed by time."""
    texts = {}
    for moment in moments:
        display.draw(*moment)
        text = capsys.readouterr().err.strip()
        if text:
            texts[moment[-1]] = text
    return texts


def test_step_that_counts_rows_gets_a_line_every_30_seconds(capsys):
    step = progress.Step("", began=0)

    def moments():
        for tick in range(400):
            step.title = f"Reading \x1b[2J.csv: {tick} rows"
            yield step, tick / 4

    lines = printed(capsys, activity.Log(0), moments())
    assert list(lines) == [1.5, 31.5, 61.5, 91.5]
    assert lines[31.5] == "Reading \\x1b[2J.csv: 126 rows (32 s)"


def test_log_has_each_step_that_lasts_and_no_brief_one(capsys):
    first, brief = progress.Step("a", began=0), progress.Step("b", began=1.6)
    last, same_again = progress.Step("c", began=1.8), progress.Step("c", began=3)
    moments = [(first, 1.0), (first, 1.5), (brief, 1.7), (last, 1.9), (last, 2.2), (same_again, 4)]
    assert printed(capsys, activity.Log(0), moments) == {1.5: "a (2 s)", 2.2: "c"}


def test_search_gets_a_line_for_a_new_stage_or_shown_score_and_else_every_30_seconds(capsys):
    # One job ends every 5 s. The third is better, but not in any digit that is shown.
    values = itertools.chain([3, 2, 2 - 1e-9], [4] * 12, [1], itertools.repeat(4))
    simulation = Simulation(1, lambda job: (5, TrialResult(value=next(values))))
    resolved = resolve(trials.study("random", {"trials": 20}))
    state = simulation.submit(resolved.plan, resolved.settings).state
    step = progress.Step("Starting", began=-5)

    def moments():
        while simulation.now <= 90:
            show_study(step, state, simulation.now, slots=1, waiting=None)
            yield step, simulation.now
            simulation.step()

    lines = printed(capsys, activity.Log(-5), moments())
    assert list(lines) == [0, 5, 10, 40, 70, 80]
    assert lines.pop(0) == "Waiting for a worker."
    assert [line.split()[-1] for line in lines.values()] == ["3", "2", "2", "2", "1"]


def test_grid_prints_its_table_for_a_new_state_or_shown_score_and_else_every_30_seconds(capsys):
    def rows(second):
        row = {"index": 0, "study": "abc", "keys": {}, "metric": "loss", "metrics": {}}
        row |= {"trials": second, "jobs": second, "seconds": second}
        row["state"] = "queued" if second < 3 else "running"
        row["value"] = 2.0 if second < 10 else 1 - 1e-10 * second
        return [row]

    moments = [(rows(second), [], second) for second in range(80)]
    log = monitor.TableLog(activity.QUIET_SECONDS)
    assert list(printed(capsys, log, moments)) == [0, 3, 10, 40, 70]
