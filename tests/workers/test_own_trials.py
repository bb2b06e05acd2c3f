"""Functions and commands, run as a worker runs them."""

import json
import sys
import threading
from pathlib import Path

import psutil
import pytest

from coord.client import resolve
from coord.errors import InputError
from coord.schema.jobs import Parent, TrialJob
from tests.support.rig import wait_for
from workers import engines
from workers.assignment import Assignment, Orders

SPACE = {
    "text": {"type": "choice", "values": ["; touch x", "$(touch x) {{ budget }}"]},
    "kind": {"type": "choice", "values": ["a", "b"]},
    "depth": {"type": "int", "low": 1, "high": 9, "when": {"kind": ["a"]}},
}


def python(code, *arguments):
    return [sys.executable, "-S", "-c", f"import sys, json, os, pathlib; {code}", *arguments]


def run(folder, trial, config=None, budget=3, parent=None, orders=None):
    plan = resolve({"trial": trial, "space": SPACE, "params": {"on": True}}).plan
    parent = parent and Parent(budget=1, result=parent)
    job = TrialJob(id=f"7-{budget}", trial=7, config=config or {}, budget=budget, parent=parent)
    places = {"code_folders": (str(folder),), "scratch": str(folder / "scratch" / job.id)}
    task = Assignment("0" * 16, plan, job, 1, str(folder / "store"), **places)
    return engines.attempt(task, orders or Orders())


@pytest.mark.parametrize("text", SPACE["text"]["values"])
def test_values_reach_a_command_as_text_in_single_arguments(tmp_path, text):
    code = (
        "json.dump([sys.argv[2:], json.load(open(sys.argv[1]))], open('got', 'w')); print('loss=1')"
    )
    arguments = (
        "{{ params.text }}",
        "{{trial.id}}/{{ budget }}",
        "--d={{ params.depth }}",
        "{{ params.on }}",
    )
    config = {"text": text, "kind": "b"}
    assert run(tmp_path, {"command": python(code, "{{ params_file }}", *arguments)}, config).result
    assert json.loads((tmp_path / "got").read_text()) == [
        [text, "7/3", "true"],
        {"on": True, **config},
    ]
    assert not list(tmp_path.rglob("x"))


WRITE = "pathlib.Path(sys.argv[1], 'out').write_text"


@pytest.mark.parametrize(
    ("code", "metric", "value"),
    [
        ("print('loss: 3\\nval_loss=9\\nloss = 2.5e-1 done')", {}, 0.25),
        ("print('auc 0.5\\nauc 0.75')", {"pattern": r"auc (\S+)"}, 0.75),
        ("print('top5 error 0.125')", {"pattern": r"top5 error \S+"}, 0.125),
        ("print(8, file=open('7.json', 'w'))", {"file": "{{ trial.id }}.json"}, 8),
        (f"{WRITE}('e=4\\ne=-2')", {"file": "out", "pattern": "e=(.+)"}, -2),
        (f"{WRITE}(json.dumps({{'loss': 6, 'n': 1}}))", {"file": "{{ folder }}/out"}, 6),
    ],
)
def test_metric_is_the_last_match_or_in_a_json_file(tmp_path, code, metric, value):
    trial = {"command": python(code, "{{ folder }}"), "metric": metric}
    assert run(tmp_path, trial).result.value == value


@pytest.mark.parametrize(
    ("trial", "expected"),
    [
        ({"command": python("print('loss=1\\nloss=nan')")}, "not a finite.*loss=nan"),
        ({"command": python("print('so far')")}, "Nothing in stdout.log matches.*so far"),
        ({"command": python("print('loss=1'); sys.exit('no memory')")}, "exited with 1.*no memory"),
        ({"command": python("pass"), "metric": {"file": "m.json"}}, 'did not write "m.json"'),
        (
            {"command": python("print(1, file=open('m', 'w'))"), "metric": {"file": "m"}},
            "not write",
        ),
        ({"command": ["no-such-program"]}, "Cannot run .*Install it"),
        ({"command": python("pass"), "before": python("print('loss=1')")}, "Nothing in"),
        ({"command": python("print('loss=1')"), "before": [["true"], ["false"]]}, '"false" exited'),
    ],
)
def test_job_without_a_finite_metric_fails_with_the_end_of_its_log(tmp_path, trial, expected):
    report = run(tmp_path, trial)
    assert report.result is None
    with pytest.raises(RuntimeError, match=f"(?s){expected}"):
        raise RuntimeError(report.error)


def test_folder_follows_a_command_but_the_last_rungs_metric_does_not_count(tmp_path):
    code = f"sys.argv[2] == '1' and {WRITE}('5')"
    trial = {"command": python(code, "{{ folder }}", "{{ budget }}"), "metric": {"file": "out"}}
    first = run(tmp_path, trial, budget=1).result
    assert "did not write" in run(tmp_path, trial, parent=first).error
    assert (first.value, (tmp_path / "scratch/7-3/out").read_text()) == (5, "5")


def test_killing_a_command_ends_all_that_it_started(tmp_path):
    script = "trap '' TERM; sleep 99 & echo $! > a; setsid sleep 99 & echo $! $$ > b; mv b c; wait"
    orders = Orders()
    thread = threading.Thread(
        target=run, args=(tmp_path, {"command": ["sh", "-c", script]}), kwargs={"orders": orders}
    )
    thread.start()
    wait_for((tmp_path / "c").exists, "the command")
    pids = [int(pid) for name in "ac" for pid in (tmp_path / name).read_text().split()]
    processes = [psutil.Process(pid) for pid in pids]
    orders.is_killed = True
    thread.join()

    def is_dead(process):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE

    assert wait_for(lambda: all(map(is_dead, processes)), "all three to end", 10)


@pytest.mark.parametrize("parameter", ["where", "*, checkpoint=None"])
def test_function_that_asks_gets_a_folder_that_follows_its_trial(tmp_path, monkeypatch, parameter):
    name = parameter.split()[-1].partition("=")[0]
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / f"own_{name}.py").write_text(
        f"def f(config, budget, {parameter}):\n"
        f"    ({name} / 'deep').mkdir(exist_ok=True)\n"
        f"    ({name} / 'deep' / str(budget)).touch()\n"
        f"    return sum(int(path.name) for path in {name}.glob('deep/*'))\n"
        "def plain(config, budget, scale=2):\n    return scale\n"
    )
    first = run(tmp_path, {"function": f"own_{name}:f"}, budget=1)
    second = run(tmp_path, {"function": f"own_{name}:f"}, parent=first.result)
    assert (first.resumed_from, second.resumed_from, second.result.value) == (None, 1, 4)
    plain = run(tmp_path, {"function": f"own_{name}:plain"}).result
    assert (plain.value, plain.model) == (2, None)


@pytest.mark.parametrize(
    ("trial", "expected"),
    [
        ({"command": "python train.py"}, "trial.command: no shell splits it"),
        ({"command": ["a", "{{ params.txt }}"]}, 'trial.command: .*Did you mean "params.text"'),
        ({"command": ["a"], "before": ["{{ bugdet }}"]}, 'trial.before: .*"budget"'),
        ({"command": ["a", "-d", "{{ params.depth }}"]}, "arguments would shift"),
        ({"command": ["bash", "-ec", "echo {{ params.text }}"]}, 'the shell would run "; touch x"'),
        ({"command": ["a"], "metric": {"pattern": "("}}, "not a regular expression"),
        ({"command": ["a"], "metric": {"pattern": "(a)(b)"}}, "2 groups"),
        ({"command": ["a"], "metric": {"fle": "m"}}, 'trial.metric.fle: .*"file"'),
        ({"command": ["a"], "function": "a:b"}, "trial: set one of"),
        ({"function": "a:b", "before": ["a"]}, "belongs to a command"),
        ({}, "trial: set one of"),
    ],
)
def test_bad_trial_names_the_fix(trial, expected):
    with pytest.raises(InputError, match=expected):
        resolve({"trial": trial, "space": SPACE})


def test_trial_folder_of_format_1_opens(tmp_path):
    stored = Path(__file__).parents[1] / "fixtures/trial-folder-1.zip"
    (tmp_path / "store").mkdir()
    (tmp_path / "store/old.zip").write_bytes(stored.read_bytes())
    trial = {
        "command": python("print('loss=' + open(sys.argv[1] + '/out').read())", "{{ folder }}")
    }
    first = run(tmp_path, {"command": python("print('loss=0')")}, budget=1).result
    assert (
        run(tmp_path, trial, parent=first.model_copy(update={"model": "old.zip"})).result.value == 5
    )
