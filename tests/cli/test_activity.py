from types import SimpleNamespace

from coord.base import progress
from coord.cli import activity


def drawn(monkeypatch, capsys, moments):
    """The times at which a log gets a line, and those lines."""
    clock = SimpleNamespace(monotonic=lambda: now)
    monkeypatch.setattr(activity, "time", clock)
    now, found = 0.0, {}
    log = activity._Log()
    for now, step in moments:
        log.draw(step)
        if line := capsys.readouterr().err:
            found[now] = line.strip()
    return found


def test_log_is_never_still_for_two_seconds_and_slows_down_in_a_long_study(monkeypatch, capsys):
    step = progress.Step("Reading \x1b[2J.csv", began=0)
    lines = drawn(monkeypatch, capsys, [(tick / 4, step) for tick in range(1600)])
    assert list(lines)[:3] == [1.5, 3.0, 4.5] and lines[3.0] == "Reading \\x1b[2J.csv (3 s)"
    assert len([at for at in lines if at > 300]) == 9


def test_log_has_each_step_that_lasts_and_no_brief_one(monkeypatch, capsys):
    steps = [progress.Step(title, began=at) for title, at in (("a", 0), ("b", 1.6), ("c", 1.8))]
    moments = [(1.0, steps[0]), (1.5, steps[0]), (1.7, steps[1]), (1.9, steps[2]), (2.2, steps[2])]
    assert drawn(monkeypatch, capsys, moments) == {1.5: "a (2 s)", 2.2: "c"}
