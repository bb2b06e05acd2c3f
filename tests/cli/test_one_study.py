"""`run`, `logs`, and what `submit` and `info` take."""

import json
import subprocess
from pathlib import Path

import pytest

import coord
from coord.backend import broker
from coord.cli import COMMANDS
from coord.local.link import Link
from tests.support import samples
from tests.support.machines import echo_study, idle_worker
from tests.support.rig import COORD, wait_for

pytestmark = pytest.mark.stack

SMALL = {"algorithm": "random", "max_budget": 20}


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *arguments], text=True).strip()


def test_run_repeats_a_trial_and_takes_overrides(warm, tables):
    study = {"name": "ran", "data": tables["binary"], "search": SMALL, "stop": {"trials": 3}}
    warm.run("submit", warm.write(study))
    row = warm.json("trials", "ran")[1]
    again = warm.json("run", "--from", "ran:1", "resources.cpus=1")
    assert (again["best"]["value"], again["counts"]["trials"]) == (row["value"], 1)
    other = warm.json("run", "--from", "ran", "max_leaves=2", "--budget", 3, "--out", "mine")
    assert (other["best"]["config"]["num_leaves"], other["best"]["rounds"]) == (2, 3)
    warm.run("predict", "mine", tables["binary"]["test"], "--out", "out.csv")
    loss = samples.loss("out.csv", tables["binary"]["test"])
    assert loss == pytest.approx(other["best"]["metrics"]["test"]["logloss"])
    assert "no trial 7" in warm.run("run", "--from", "ran:7", status=2).stderr
    assert '"num_leaves"' in warm.run("run", "--from", "ran", "num_leavs=2", status=2).stderr


def test_run_stops_in_the_debugger_and_starts_no_service(machine):
    (machine.folder / "mine.py").write_text(
        "def f(config, budget):\n    print('called')\n    return config['x'] / config['d']\n"
    )
    space = {"x": {"type": "int", "low": 1, "high": 9}}
    file = machine.write({"trial": {"function": "mine:f"}, "params": {"d": 2}, "space": space})

    def run(*arguments, typed=""):
        command = [COORD, "run", file, *arguments]
        return subprocess.run(command, env=machine.env, input=typed, capture_output=True, text=True)

    stepped = run("x=7", "--pdb", "--json", typed="p config['x'] * 11\nc\n")
    assert "(Pdb) 77" in stepped.stderr and json.loads(stepped.stdout)["best"]["value"] == 3.5
    failed = run("d=0")
    assert failed.returncode == 1 and "called" in failed.stdout and "line 3" in failed.stderr
    assert not (machine.home / "redis").exists() and not machine.processes()


def test_run_shares_weighted_rows_and_margins_among_actors(machine):
    frame = samples.frame("regression", 600, 0).assign(w=[1e-9, 9e-9] * 300)
    frame["m"] = [1e12 + 5000, 1e12 - 5000, 1e12] * 200
    frame.assign(y=frame.y + frame.m).to_csv(machine.folder / "t.csv", index=False)
    data = {"train": "t.csv", "label": "y", "weight": "w", "margin": "m"}
    file = machine.write({"data": data, "params": {"max_depth": 3}})
    one, two = (machine.json("run", file, "--budget", 20, "--actors", n) for n in (1, 2))
    assert two["best"]["value"] == pytest.approx(one["best"]["value"], rel=0.05)
    assert one["best"]["value"] < 1500  # The margin alone is off by 2,200.
    assert not machine.processes()


def test_submit_from_goes_on_without_the_files_or_starts_another_study(warm):
    samples.frame("binary", 500, 77).to_csv("t.csv", index=False)
    file = warm.write({"data": {"train": "t.csv", "label": "y"}, "search": SMALL})
    first = warm.json("submit", file, "stop.trials=2", "--comment", "007")
    study, config = first["study"], warm.json("trials", first["study"])[1]["config"]
    assert first["comment"] == "007"
    seeded = warm.json("submit", file, "--from", f"{study}:1", "stop.trials=1")
    assert seeded["study"] != study and seeded["best"]["config"] == config
    Path("t.csv").unlink()
    longer = warm.json("submit", "--from", study, "stop.trials=3")
    assert (longer["study"], longer["counts"]["trials"]) == (study, 3)
    fixed = warm.json("submit", "--from", study, "params.num_leaves=2", "stop.trials=1")
    assert fixed["study"] != study and "num_leaves" not in fixed["best"]["config"]
    ranked = warm.json("submit", "--from", study, "metric=auc", "stop.trials=1")
    assert (ranked["metric"], ranked["direction"]) == ("auc", "max")
    waiting = warm.json("submit", "--from", study, "stop.trials=9", "--gpus", 1, "--detach")
    assert "--pool gpu" in waiting["waiting"]
    warm.run("cancel", study)


def test_retry_runs_only_the_failed_jobs_and_replace_all(warm, tmp_path):
    script = 'echo $1 >> ran; [ $1 != 1 ] || [ -e mended ] || exit 3; echo "loss=$1"'
    file = warm.write(echo_study(tmp_path.name, 9, script))
    assert warm.json("submit", file)["counts"]["failed"] == 1
    Path("mended").touch()
    assert warm.json("submit", file)["best"]["value"] == 2
    retried = warm.json("submit", file, "--retry")
    assert (retried["best"]["value"], retried["counts"]["failed"]) == (1, 0)
    assert Path("ran").read_text().split()[9:] == ["1"]
    assert "starts over" in warm.run("submit", file, "--replace").stderr
    assert len(Path("ran").read_text().split()) == 19


def test_late_result_of_a_replaced_study_does_not_count_in_the_new_one(warm, tmp_path):
    script = "v=$(cat answer); touch began$v; until [ -e open$v ]; do sleep 0.1; done; echo loss=$v"
    Path("answer").write_text("1")
    file = warm.write(echo_study(tmp_path.name, 1, script))
    warm.run("submit", file, "--detach")
    wait_for(Path("began1").exists, "the first attempt")
    Path("answer").write_text("2")
    warm.run("submit", file, "--replace", "--detach")
    Path("open1").touch()
    wait_for(Path("began2").exists, "the second attempt")
    Path("open2").touch()
    assert [row["value"] for row in warm.json("submit", file) and warm.json("trials", file)] == [2]


def test_logs_follow_a_running_job_and_a_task_id_finds_it(warm, tmp_path):
    script = 'printf "early \\033[2J$1\\n"; until [ -e open ]; do sleep 0.05; done; '
    script += "echo late >&2; echo loss=$1"
    info = warm.json("submit", warm.write(echo_study(tmp_path.name, 2, script)), "--detach")
    follower = warm.spawn([COORD, "logs", f"{info['study']}:1", "--follow"])
    wait_for(lambda: "early \\x1b[2J" in warm.log(follower), "a line of a running job")
    Path("open").touch()
    assert follower.wait(60) == 0
    lines = warm.log(follower).splitlines()
    assert "trial 1, budget 27: attempt 1 started" in lines[0] and "done, loss" in lines[-1]
    assert lines.count("late") == 1 and len(lines) == 5

    waiting = echo_study(tmp_path.name, resources={"pool": "unread"})
    study = warm.json("submit", warm.write(waiting), "search.seed=1", "--detach")["study"]
    with Link() as link, idle_worker(link.roster, "unread"):
        _, message = link.connection.redis.brpop(f"{broker.PREFIX}unread", 15)
    found = warm.json("info", json.loads(message)["headers"]["id"])
    assert (found["study"], found["job"]["trial"]) == (study, 0)
    warm.run("cancel", study)


def test_git_save_runs_the_commit_and_logs_hold_a_functions_output(warm):
    code = "import os\ndef f(config, _):\n    print('py'); os.system('echo child')\n    return {}"
    Path("lab").mkdir()
    Path("lab/saved.py").write_text(code.format("1 / config['x']"))
    space = {"x": {"type": "int", "low": 0, "high": 3}}
    study = {"trial": {"function": "saved:f"}, "space": space, "search": {"algorithm": "grid"}}
    Path("lab/study.json").write_text(json.dumps(study))
    Path(".gitignore").write_text("*.log\n")
    submit = "submit", "lab/study.json", "search.points=4"
    assert "no git repository" in warm.run(*submit, "--git-save", status=2).stderr
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "first")
    Path("notes.txt").touch()
    assert 'dirty: "notes.txt"' in warm.run(*submit, "--git-save", status=2).stderr
    Path("notes.txt").unlink()
    warm.run(*submit, "--git-save", "--pool", "nobody", "--detach")
    Path("lab/saved.py").write_text(code.format("-5"))
    study = warm.json("status")[-1]["study"]
    pinned = "submit", "--from", study, "resources.pool=null"
    assert "--allow-code" in warm.run(*pinned, status=2).stderr
    info = warm.json(*pinned, "--allow-code")
    assert info["study"] == study
    assert (info["best"]["value"], info["counts"]["failed"]) == (1 / 3, 1)
    about = info["provenance"]
    assert (about["commit"], about["dirty"], about["git_saved"]) == (
        git("rev-parse", "HEAD"),
        False,
        True,
    )
    log = coord.load_study(info["study"]).logs()
    assert log.count("py\nchild\n") == 4 and "return 1 / config['x']" in log
    live = warm.json(*submit)
    assert (live["best"]["value"], live["provenance"]["dirty"]) == (-5, True)
    git("commit", "-qam", "second")
    assert warm.json(*submit, "--git-save")["best"]["value"] == -5
    git("checkout", "-q", "HEAD~")
    assert warm.json(*submit)["study"] == study


def test_provenance_has_the_libraries_the_data_and_the_seed(warm, tables):
    import lightgbm

    study = {"data": tables["binary"], "search": SMALL | {"seed": 41}, "stop": {"trials": 1}}
    about = warm.json("submit", warm.write(study))["provenance"]
    assert (about["seed"], about["libraries"]["lightgbm"]) == (41, lightgbm.__version__)
    assert all(
        (warm.home / f"store/data/{about['data'][part]}.parquet").exists()
        for part in ("train", "valid", "test")
    )


def test_every_command_takes_verbose_and_the_shell_completes_studies(warm, tmp_path):
    assert all("--verbose" in warm.run(name, "--help").stdout for name in COMMANDS)
    file = warm.write(echo_study(tmp_path.name, 1, name="completed"))
    loud = warm.run("submit", file, "--verbose", "--json", apart=True)
    assert (
        "DEBUG coord.client.launch" in loud.stderr
        and json.loads(loud.stdout)["state"] == "finished"
    )
    said = warm.run("best", file, apart=True, COORD_VERBOSE="1").stderr
    assert "DEBUG coord.local.link" in said and said.count("Python is") == 1
    script = warm.run("completion", "bash").stdout

    def completed(*words):
        ask = f"COMP_WORDS=({' '.join(words)}); COMP_CWORD={len(words) - 1}"
        line = f'{script}\n{ask}; _coord_completion {COORD}; echo "${{COMPREPLY[@]}}"'
        return subprocess.check_output(["bash", "-c", line], env=warm.env, text=True).split()

    assert completed("coord", "info", "compl") == ["completed"]
    assert completed("coord", "grid", "--tri") == ["--trim", "--trim-last"]


def test_submit_from_on_other_rows_tries_the_best_configuration_first(warm):
    for day in 1, 2:
        samples.frame("binary", 500, 80 + day).to_csv(f"day{day}.csv", index=False)
    file = warm.write({"data": {"train": "day1.csv", "label": "y"}, "search": SMALL})
    first = warm.json("submit", file, "stop.trials=5")
    second = warm.json("submit", "--from", first["study"], "data.train=day2.csv", "stop.trials=1")
    assert warm.json("trials", first["study"])[0]["config"] != first["best"]["config"]
    assert second["study"] != first["study"]
    assert second["best"]["config"] == first["best"]["config"]
