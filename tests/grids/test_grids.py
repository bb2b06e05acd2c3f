"""`coord grid`, on real services."""

import json
from pathlib import Path

import pytest

from coord.backend.journal import Cursor
from coord.local.link import Link
from tests.support.machines import echo_study
from tests.support.rig import wait_for

pytestmark = pytest.mark.stack

NOWHERE = {"resources": {"pool": "nobody"}}  # Such a study stays queued.
GATED = 'while [ ! -e open ]; do sleep 0.05; done; echo "loss=$1"'


@pytest.fixture
def grid(warm, tmp_path):
    def write(variations, name="grid.json", **base):
        study = echo_study(tmp_path.name, **base)
        Path(name).write_text(json.dumps({"base": study, "variations": variations}))
        return name

    yield write
    with Link() as link:
        for study in link.journal.active():
            warm.run("cancel", study)


def seeds(*numbers, **more):
    return [{"search.seed": number, **more} for number in numbers]


def column(shown, key):
    return [row[key] for row in shown["studies"]]


def changes(study):
    """The journal's events that a client wrote."""
    with Link() as link:
        entries = link.journal.read({study: Cursor()}).get(study, [])
    return [e.event.kind for e in entries if e.event.kind in ("submitted", "amended", "ended")]


def test_edited_grid_starts_one_cancels_one_and_leaves_the_others(warm, grid):
    file = grid(seeds(0, 1, 2, 3, 4, 5), script=GATED)
    before = column(warm.json("grid", file, "--no-monitoring"), "study")
    assert len(set(before)) == 6
    after = warm.json("grid", grid(seeds(0, 1, 3, 4, 5, 6), script=GATED), "--no-monitoring")
    assert column(after, "action") == ["keep"] * 5 + ["start"]
    assert after["removed"] == [{"study": before[2], "action": "cancel"}]
    assert warm.json("info", before[2])["state"] == "cancelled"
    assert [changes(study) for study in column(after, "study")] == [["submitted"]] * 6

    Path("open").touch()
    shown = warm.run("grid", file, "--interval", 0.1)
    header, first, *_ = map(str.split, shown.stdout.splitlines())
    assert header == [
        "study",
        "search.seed",
        "action",
        "state",
        "trials",
        "jobs",
        "seconds",
        "loss",
    ]
    assert first[:5] == ["0", before[0][:8], "0", "keep", "finished"]
    assert [changes(study) for study in column(after, "study")] == [["submitted", "ended"]] * 6

    back = warm.json("grid", grid(seeds(2), script=GATED))
    assert (column(back, "action"), column(back, "state")) == (["resume"], ["finished"])


def test_removed_study_stays_while_another_grid_or_a_submit_wants_it(warm, grid, tmp_path):
    studies = column(warm.json("grid", grid(seeds(0, 1, 2), **NOWHERE), "--no-monitoring"), "study")
    other = grid(seeds(0), "other.json", **NOWHERE)
    warm.run("grid", other, "--no-monitoring")
    plain = warm.write(echo_study(tmp_path.name, **NOWHERE))
    warm.run("submit", plain, "search.seed=1", "--detach")
    warm.run("grid", grid([], **NOWHERE), "--no-monitoring")
    assert [warm.json("info", s)["state"] for s in studies] == ["queued", "queued", "cancelled"]
    warm.run("grid", grid([], other), "--no-monitoring")
    assert warm.json("info", studies[0])["state"] == "cancelled"


def test_dry_run_changes_nothing_and_init_only_registers(warm, grid):
    file = grid(seeds(0, 1))
    planned = warm.json("grid", file, "--dry-run")
    assert (column(planned, "action"), column(planned, "state")) == (["start"] * 2, [None] * 2)
    assert [changes(study) for study in column(planned, "study")] == [[], []]
    study = column(warm.json("grid", file, "--init"), "study")[0]
    assert "only registered" in warm.json("info", study)["waiting"]
    warm.run("grid", file, "--init")
    assert warm.json("trials", study) == [] and changes(study) == ["submitted"]
    assert column(warm.json("grid", file), "state") == ["finished"] * 2


def test_patterns_choose_studies_and_cancel_stops_only_those(warm, grid):
    file = grid([*seeds(1, 10), *seeds(2, comment="odd one")], **NOWHERE)

    def chosen(*patterns):
        return column(warm.json("grid", file, *patterns, "--dry-run"), "index")

    assert chosen("seed=1") == chosen("search.seed=1*", "!seed=10") == [0]
    assert chosen("odd") == [2] and chosen("!odd") == [0, 1]
    assert "No study matches" in warm.run("grid", file, "seed=7", status=2).stderr
    warm.run("grid", file, "--no-monitoring")
    warm.run("grid", file, "seed=10", "--cancel")
    shown = warm.json("grid", file, "--dry-run")
    assert column(shown, "state") == ["queued", "cancelled", "queued"]


def test_failed_and_cancelled_studies_wait_for_retry(warm, grid):
    script = '[ -e mended ] && echo "loss=$1"'
    file = grid([*seeds(0), *seeds(1, **NOWHERE)], script=script)
    failing, waiting = column(warm.json("grid", file, "--no-monitoring"), "study")
    warm.run("cancel", waiting)
    assert "pass --retry" in warm.run("grid", file, status=1).stderr
    Path("mended").touch()
    assert column(warm.json("grid", file, status=1), "state") == ["failed", "cancelled"]
    again = warm.json("grid", grid(seeds(0, 1), script=script), "--retry")
    assert column(again, "state") == ["finished"] * 2 and column(again, "study")[0] == failing


def test_replace_starts_unfinished_studies_over_and_replace_done_all(warm, grid):
    script = '[ "$1" = 9 ] && exec sleep 600; cat answer'
    Path("answer").write_text("loss=1")
    file = grid([*seeds(0), *seeds(1, **{"stop.trials": 9})], script=script)
    done, stuck = column(warm.json("grid", file, "--no-monitoring"), "study")

    def values(study):
        return {row["value"] for row in warm.json("trials", study) if row["state"] == "done"}

    wait_for(lambda: values(stuck) and warm.json("info", done)["state"] == "finished", "results")
    Path("answer").write_text("loss=2")
    assert column(warm.json("grid", file, "--replace", "--no-monitoring"), "action") == [
        "keep",
        "replace",
    ]
    assert wait_for(lambda: values(stuck), "new results") == {2} and values(done) == {1}
    warm.run("cancel", stuck)
    warm.run("grid", file, "seed=0", "--replace-done")
    assert values(done) == {2}
    [aside] = (warm.home / "replaced").glob(f"{done}-*.zip")
    warm.run("import", aside, "--replace")
    assert values(done) == {1}


def test_clear_asks_first_and_then_starts_over(warm, grid):
    Path("answer").write_text("loss=1")
    file = grid(seeds(0), script="cat answer")
    warm.run("grid", file)
    Path("answer").write_text("loss=2")
    assert "Delete 1 studies" in warm.run("grid", file, "--clear", stdin="n\n", status=1).stderr
    assert "--yes" in warm.run("grid", file, "--clear", stdin="", status=2).stderr
    assert column(warm.json("grid", file), "value") == [1]
    warm.run("grid", file, "--clear", stdin="y\n")
    assert column(warm.json("grid", file), "value") == [2]
    assert column(warm.json("grid", file, "--clear", "--cancel", "--yes"), "state") == [None]


def test_trim_compares_at_equal_progress_and_an_index_names_a_folder_or_a_log(warm, grid):
    script = 'echo run >> "count$3"; echo "said $3"; echo "loss=-$(wc -l < "count$3")"'
    command = {"command": ["sh", "-c", script, "sh", "", "", "{{ params.n }}"]}
    variations = [{"params.n": n, "stop.trials": n, "search.max_parallel": 1} for n in (4, 2, 3)]
    file = grid(variations, trial=command)
    assert column(warm.json("grid", file), "value") == [-4, -2, -3]
    assert column(warm.json("grid", file, "--trim", 2), "value") == [-3, -2, -3]
    assert column(warm.json("grid", file, "--trim-last"), "value") == [-2, -2, -2]
    folder = Path(warm.run("grid", file, "--folder", 1).stdout.strip())
    assert json.loads((folder / "study.json").read_text())["params"]["n"] == 2
    assert warm.run("grid", file, "--log", 2).stdout.count("said 3") == 3
    assert "last study is 2" in warm.run("grid", file, "--log", 3, status=2).stderr
    warm.run("grid", grid([{"params.n": 5}], trial=command), "--no-monitoring")
    assert warm.run("grid", file, "--tail", 0).stdout.count("said 5") == 2


def test_interval_sets_how_often_the_table_is_shown(warm, grid):
    tables = []
    for seed, interval in enumerate([0.1, 600]):
        file = grid(seeds(seed), trials=1, script='sleep 1; echo "loss=$1"')
        tables.append(warm.run("grid", file, "--interval", interval).stderr.count("trials"))
    assert tables[0] > 1 == tables[1]


def test_yaml_product_and_python_generator_give_the_same_studies(warm, tables):
    Path("studies").mkdir()
    Path("studies/base.json").write_text(json.dumps({"data": tables["binary"]}))
    Path("a.yaml").write_text(
        "base: studies/base.json\nproduct:\n  search.seed: [0, 1]\n  params.num_leaves: [4, 8]"
    )
    Path("b.py").write_text(
        "base = 'studies/base.json'\nprint('noise')\n"
        "def variations():\n    one = {}\n    for seed in 0, 1:\n        for leaves in 4, 8:\n"
        "            one |= {'search': {'seed': seed}, 'params.num_leaves': leaves}\n"
        "            yield one\n"
    )
    first, second = (warm.json("grid", file, "--dry-run") for file in ("a.yaml", "b.py"))
    assert column(first, "study") == column(second, "study") and len(first["studies"]) == 4
    assert column(second, "keys")[1] == {"search.seed": 0, "params.num_leaves": 8}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "g.json",
            '{"variatons": []}',
            'g.json: variatons: unknown key. Did you mean "variations"',
        ),
        ("g.json", '{"variations": [{"stop.secs": 1}]}', "g.json: study 0: stop.secs: unknown"),
        ("g.json", '{"base": "no.json"}', "g.json: base: no.json: cannot read it"),
        (
            "g.py",
            "def variations():\n    yield 1 / 0",
            "ZeroDivisionError: division by zero (g.py, line 2)",
        ),
        ("g.py", "def variations():\n    while True:\n        yield {}", "the limit is 1,000"),
        ("g.py", "x = 1", "it has no `variations`"),
    ],
)
def test_broken_grid_is_refused_before_anything_starts(machine, name, text, expected):
    (machine.folder / name).write_text(text)
    assert expected in machine.run("grid", name, status=2).stderr
    assert not machine.home.exists()
