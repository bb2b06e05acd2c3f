"""The docs are run: what a page tells a user to type must work."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import click
import pandas as pd
import pytest

import coord
from coord import cli
from tests.support.machines import Machine, without_pytorch
from tests.support.rig import free_port

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
HOW_TOS = sorted(ROOT.glob("docs/how-to/*.md"))
INTERPRETERS = {"sh": "bash", "python": sys.executable}
USER = {
    f"GIT_{role}_{key}": "user" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")
}


class Step(NamedTuple):
    language: str
    file: str  # If the block names one, its text is written there.
    text: str


def steps(page):
    """Yield each line of a page's shell blocks, and each of its other blocks."""
    for language, file, text in re.findall(r"(?ms)^```(\w+) ?(\S*)\n(.*?)^```", page.read_text()):
        if language == "sh":
            for line in text.splitlines():
                yield Step(language, file, line)
        else:
            yield Step(language, file, text)


def follow(machine, step):
    if step.file:
        (machine.folder / step.file).write_text(step.text)
    elif step.text.startswith("cd "):
        machine.folder /= step.text.removeprefix("cd ")
    elif step.text.startswith("coord "):
        machine.run(*shlex.split(step.text)[1:])
    else:
        command = [INTERPRETERS[step.language], "-c", step.text]
        done = subprocess.run(command, cwd=machine.folder, env=machine.env, capture_output=True)
        assert done.returncode == 0, f"{step.text}\n{done.stderr.decode()}"


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """Follow the tutorial. Its last step, which stops the stack, waits for the how-to pages."""
    folder = tmp_path_factory.mktemp("docs")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = USER | without_pytorch(folder)
    with Machine(folder, PATH=path, PORT=str(free_port()), **env) as machine:
        (folder / "docs").symlink_to(ROOT / "docs")
        *others, last = steps(ROOT / "docs/tutorial.md")
        for step in others:
            follow(machine, step)
        yield machine
        follow(machine, last)
        assert not machine.processes()


@pytest.mark.stack
def test_tutorial_ends_with_predictions_a_report_and_a_served_answer(tutorial):
    predictions = pd.read_csv(tutorial.folder / "predictions.csv")
    assert list(predictions) == ["prediction", "proba_no", "proba_yes"]
    assert len(predictions) == 20
    row = json.loads((tutorial.folder / "customer.json").read_text())
    answer = json.loads((tutorial.folder / "answer.json").read_text())
    model = coord.load_model(tutorial.json("info", "churn")["folder"])
    assert answer["churn"] == pytest.approx(model.predict_proba(row)[0, 1])
    assert "churn" in (tutorial.folder / "report.html").read_text()


@pytest.mark.parametrize("page", HOW_TOS, ids=lambda page: page.stem)
@pytest.mark.stack
def test_how_to_page_works_as_written(tutorial, page, monkeypatch):
    monkeypatch.setattr(tutorial, "folder", tutorial.folder)  # A page may change it.
    assert any(step.text.startswith("coord ") for step in steps(page))
    for step in steps(page):
        follow(tutorial, step)
    if page.stem == "track":
        assert list(tutorial.folder.glob("mlruns/*/*/artifacts/model/MLmodel"))


def commands_in(page):
    commands = re.findall(r"`(coord [^`]+)`", page.read_text())
    for step in steps(page):
        if step.language == "sh":
            commands += re.findall(r"\bcoord [^# ][^#]*", step.text)
    return commands


def test_every_command_and_option_that_a_page_names_exists():
    context = click.Context(cli.group)
    named = [text.split()[1:] for page in PAGES for text in commands_in(page)]
    assert len(named) > 50
    for name, *words in named:
        if name not in ("COMMAND", "--help"):
            command = cli.group.get_command(context, name)
            assert command, name
            known = {option for parameter in command.params for option in parameter.opts}
            assert {word for word in words if word.startswith("--")} <= known, name


def test_reference_has_every_command():
    reference = (ROOT / "docs/commands.md").read_text()
    assert [name for name in cli.COMMANDS if not re.search(rf"`{name}\b", reference)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
