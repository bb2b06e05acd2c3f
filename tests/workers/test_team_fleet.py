"""A fleet that owners share: a CPU worker, a stand-in for a GPU worker, and the dashboard."""

import json
import shutil
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from coord.backend import Replay
from coord.storage import checkpoints
from tests.support import trials
from tests.support.machines import Fleet
from tests.support.rig import COORD, free_port, wait_for

pytestmark = pytest.mark.stack

MARKUP = "<img src=x onerror=alert(1)>{{7*7}}"


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("team")) as fleet:
        trials.install(fleet.folder)
        fleet.redis()
        fleet.coordinator()
        cpu = fleet.worker("--slots", 1, "--threads", 1, "--allow-code")
        root = str(Path(__file__).parents[2])
        gpu = fleet.spawn([sys.executable, "-m", "tests.support.stand_in_gpu"], PYTHONPATH=root)
        fleet.ready(cpu), fleet.ready(gpu)
        yield fleet


def pools(state):
    return {job.pool for job in state.jobs.values() if job.result}


def test_default_blend_uses_both_pools_or_the_gpus_alone(team, tables):
    spec = {"data": tables["binary"], "stop": {"trials": 4}, "search": {"max_budget": 30}}
    both = team.ended(team.detach(spec))
    assert both.phase == "finished" and pools(both) == {"cpu", "gpu"}
    info = team.json("info", both.signature)
    assert info["cpu_hours"] > info["gpu_hours"] > 0

    spec["search"]["seed"] = 1
    alone = team.ended(team.detach(spec | {"resources": {"pool": "gpu"}}))
    assert alone.phase == "finished" and pools(alone) == {"gpu"} and not alone.failed()


def test_urgent_study_makes_a_booster_checkpoint_and_wait(team, tables):
    endless = {"model": "lightgbm", "params": {"learning_rate": 1e-5, "max_depth": 2}}
    endless |= {"search": {"max_budget": 10**7}, "stop": {"trials": 1}}
    slow = team.detach(endless | {"data": tables["regression"], "resources": {"pool": "cpu"}})
    [job] = team.until(slow, lambda state: state.running())
    assert "held by" in team.run("status").stdout

    file = team.write({"data": tables["binary"], "search": {"algorithm": "none", "max_budget": 5}})
    urgent = team.json("submit", file, "--pool", "cpu", "--priority", "urgent", "--owner", "bo")
    assert (urgent["state"], urgent["owner"], urgent["priority"]) == ("finished", "bo", 100)
    team.until(slow, lambda _: job.state == "running" and job.attempt > 1)
    progress = team.folder / "home/store" / checkpoints.progress(slow.state.signature, job.job.id)
    assert json.loads(progress.read_text())["result"]["rounds"] > 0 and not job.crashes
    team.run("cancel", slow.state.signature)


def test_operator_reserves_a_pool_and_caps_an_owner(team):
    assert team.json("reserve", "gpu", "ann") == {"gpu": ["ann"]}
    assert team.json("quota", "bo", 0) == {"bo": 0}
    study = trials.study("random", {"trials": 6}, seconds=0.1) | {"resources": {"owner": "bo"}}
    replay = team.detach(study)
    team.until(replay, lambda state: state.open)
    assert "may hold no slot" in team.json("info", replay.state.signature)["waiting"]
    assert team.json("quota", "bo", "--remove") == {}
    assert pools(team.ended(replay)) == {"cpu"}
    assert team.json("reserve", "gpu", "--remove") == {}
    assert "OWNER SLOTS" in team.run("quota", "bo", status=2).stderr


def dashboard(team, **env):
    port = free_port()
    process = team.spawn([COORD, "dashboard", "--port", port], **env)
    wait_for(lambda: "The dashboard is at" in team.log(process), "the dashboard")
    return f"http://127.0.0.1:{port}/"


def status_of(url, data=None, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return opener.open(urllib.request.Request(url, data, headers), timeout=60).status
    except urllib.error.HTTPError as error:
        return error.code


def test_dashboard_needs_a_login_off_loopback_and_only_reads(team):
    assert "COORD_DASHBOARD_AUTH" in team.run("dashboard", "--host", "0.0.0.0", status=2).stderr
    url = dashboard(team, COORD_DASHBOARD_AUTH="a:b")
    login = {"Authorization": "Basic YTpi"}
    assert [status_of(url), status_of(url + "plotly.js"), status_of(url, **login)] == [
        401,
        401,
        200,
    ]
    assert status_of(url, b"x", **login) == 405
    assert status_of(url + "study-" + "0" * 16, **login) == 404


def test_dashboard_follows_a_study_on_a_phone_and_keeps_text_as_text(team):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    url = dashboard(team)
    assert status_of(url, Host="elsewhere.example") == 403
    (team.folder / "faulty.py").write_text(
        "def train(config, budget):\n"
        "    if config['x'] > 0.5:\n"
        f"        print('printed', {MARKUP!r})\n"
        f"        raise ValueError({MARKUP!r})\n"
        "    return config['x']\n"
    )
    study = trials.study("random", {"trials": 8}) | {"trial": {"function": "faulty:train"}}
    study |= {"name": MARKUP, "comment": MARKUP, "resources": {"owner": MARKUP}}

    with sync_playwright() as playwright:
        only_here = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=chromium, args=[only_here])
        page, problems = browser.new_page(viewport={"width": 390, "height": 800}), []
        for event in "console", "pageerror", "dialog":
            page.on(event, problems.append)
        page.goto(url)
        replay: Replay = team.detach(study)
        page.get_by_role("link", name=MARKUP).click(timeout=60_000)  # It came with no reload.
        team.ended(replay)
        page.wait_for_selector("#summary .finished")
        page.wait_for_selector(".chart .svg-container")
        page.locator("#failures summary").click()
        assert f"printed {MARKUP}" in page.locator("#failures details").inner_text()
        assert page.locator("h1").inner_text() == MARKUP and not page.locator("img").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.get_by_role("link", name="Flower").get_attribute("href").endswith(":5555/")
        page.get_by_role("link", name="Report").click()
        page.wait_for_selector("text=Provenance")
        page.goto(url + "?search=nothing")
        assert "Studies: 0" in page.inner_text("#studies") and not problems
