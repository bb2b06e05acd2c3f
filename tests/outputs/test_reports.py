"""Reports, in a real Chromium."""

import csv
import shutil
from pathlib import Path

import pytest

import coord
from coord.client import resolve
from coord.outputs import folder
from coord.schema.events import Result
from coord.storage.store import Store
from tests.support import trials
from tests.support.machines import echo_study
from tests.support.virtual import Simulation

pytestmark = pytest.mark.stack

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def view():
    """Opens a file with no network, and fails on any error, dialog or request."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)

        def opened(path):
            page, seen = browser.new_context(offline=True).new_page(), []
            for event in "console", "pageerror", "dialog":
                page.on(event, lambda what: seen.append(getattr(what, "text", what)))
            page.on("request", lambda request: seen.append(request.url))
            page.goto(url := Path(path).absolute().as_uri(), timeout=120_000)
            assert page.locator(".chart").count() == page.locator(".chart .svg-container").count()
            assert seen == [url]
            return page

        yield opened


def drawn(page):
    return page.locator(".panel:has(.chart) h3").all_inner_texts()


def test_report_of_ten_jobs_shows_every_chart_that_they_allow(warm, view, tables):
    search = {"algorithm": "hyperband", "min_budget": 4, "max_budget": 12, "seed": 3}
    study = {"data": tables["binary"], "search": search | {"eta": 2}, "stop": {"trials": 8}}
    info = warm.json("submit", warm.write(study), "name=ten")
    assert info["counts"]["done"] == 10
    warm.run("report", "ten", "--out", "ten.html")
    page = view("ten.html")
    assert {"Best value over time", "Learning curves by rung", "Parallel coordinates"} < {
        *drawn(page)
    }
    assert (
        page.locator(".panel:has-text('Feature importance') .ytick").first.text_content() == "spend"
    )
    assert f"{info['best']['value']:.6g}" in page.inner_text(".figures")
    pasted = {}
    exec(page.locator("pre.code").first.inner_text().rpartition("model = ")[0], pasted)
    assert info["best"]["config"].items() <= pasted["params"].items()
    card = coord.load_study("ten")._repr_html_()
    assert f"{info['best']['value']:.6g}" in card and "<svg" in card and "<script" not in card


def test_report_of_5000_jobs_finds_what_matters(tmp_path, view):
    def trainer(job):
        value = 10 * (job.config["x"] - 0.3) ** 2 + job.config["y"] / 50 + 1 / job.budget
        return job.budget / 10, None if job.trial % 500 == 499 else Result(value=value)

    resolved, simulation = (
        resolve(trials.study("asha", {"trials": 3400})),
        Simulation(8, trainer, 5),
    )
    simulation.now = 1
    state = simulation.submit(resolved.plan, resolved.settings).state
    simulation.run()
    assert len(state.jobs) >= 5000
    path = folder.write(state, Store(str(tmp_path)), 0, simulation.journals[state.signature])
    page = view(coord.report(path, tmp_path / "big.html"))
    assert len(drawn(page)) == 6
    figure = "document.querySelectorAll('.chart')[{}].data[0]".format
    assert page.evaluate(f"{figure(0)}.x.length") == state.counts()["done"]
    assert (
        page.locator(".panel:has-text('Parameter importance') .ytick").first.text_content() == "x"
    )
    assert page.evaluate(f"{figure(2)}.x[0]") > 0.9
    assert page.evaluate(f"{figure(3)}.y") == pytest.approx([1, 1, 1])
    assert "6 job(s)" in page.inner_text(".panel:has-text('Failures')")


def test_users_text_stays_text_in_a_comparison_and_in_results(warm, view, tmp_path):
    values = ["=1+1", "</script><img src=x onerror=alert(2)>", "<a href='x'>a</a>"]
    script = 'case $1 in 1) echo "<b>bad</b>" >&2; exit 1;; esac; echo "loss=$1"'
    study = echo_study(tmp_path.name, 12, script, name=SCRIPT, comment=SCRIPT)
    study["space"] |= {"<i>kind</i>": {"type": "choice", "values": values}}
    study["search"] = {"algorithm": "random"}
    first, second = (warm.json("submit", warm.write(study), f"search.seed={n}") for n in (0, 1))
    warm.run("report", first["study"], second["study"])
    page = view("report.html")
    assert page.locator("h2").all_inner_texts() == [SCRIPT] * 2
    assert page.locator("table").first.locator("th").all_inner_texts()[:3] == [
        "study",
        "search.seed",
        "state",
    ]
    assert not page.locator("img, i, .chart a[*|href='x']").count()
    assert "<i>kind</i>" in page.locator(".xtick").all_text_contents()
    assert "<b>bad</b>" in page.locator("pre.error").first.inner_text()
    assert SCRIPT not in coord.load_study(first["study"])._repr_html_()
    with Path(first["folder"], "results.csv").open() as file:
        assert "'=1+1" in {row["config.<i>kind</i>"] for row in csv.DictReader(file)}
