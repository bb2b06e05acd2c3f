"""Reports, in a real Chromium."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr

import coord
from coord.client import resolve
from coord.outputs import folder
from coord.outputs.reports import page as report_page
from coord.outputs.reports.subject import Subject
from coord.schema.results import TrialResult
from coord.state import StudyState, views
from coord.storage.store import Store
from tests.support import samples, trials
from tests.support.machines import echo_study
from tests.support.studio import Studio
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

        def opened(path, **device):
            page, seen = browser.new_context(offline=True, **device).new_page(), []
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


def traces(page, title):
    return page.locator(f".panel:has(h3:has-text('{title}')) .chart").evaluate(
        "chart => chart.data"
    )


def panel(page, title):
    return page.locator(f".panel:has(h3:text-is('{title}'))")


def words(locator):
    return " ".join(locator.inner_text().split())


def drawn_trials(page):
    """Return the trials that have a line in the parallel coordinates."""
    chart = panel(page, "Parallel coordinates").locator(".chart")
    tooltips = chart.evaluate("chart => chart.data.flatMap(trace => trace.text).join()")
    return {int(number) for number in re.findall(r"trial (\d+):", tooltips)}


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
    assert f"{info['best']['value']:.4g}" in page.inner_text(".figures")
    assert page.locator(".sets tr").nth(1).inner_text().split() == ["rows", "1,000", "1,000"]
    pasted = {}
    exec(page.locator("pre.code").first.inner_text().rpartition("model = ")[0], pasted)
    assert info["best"]["config"].items() <= pasted["params"].items()
    card = coord.load_study("ten")._repr_html_()
    assert f"{info['best']['value']:.6g}" in card and "<svg" in card and "<script" not in card


def test_report_of_5000_jobs_finds_what_matters(tmp_path, view):
    def trainer(job):
        value = 10 * (job.config["x"] - 0.3) ** 2 + job.config["y"] / 50 + 1 / job.budget
        return job.budget / 10, None if job.trial % 500 == 499 else TrialResult(value=value)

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
    assert len(traces(page, "Best value")[0]["x"]) == state.counts()["done"]
    assert (
        page.locator(".panel:has-text('Parameter importance') .ytick").first.text_content() == "x"
    )
    assert traces(page, "Parameter importance")[0]["x"][0] > 0.9
    assert traces(page, "Rank agreement")[0]["y"] == pytest.approx([1, 1, 1])
    scored = {job.job.trial for job in state.search_jobs() if job.result}
    assert drawn_trials(page) == scored and len(scored) > 3000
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
    assert page.locator(".differences td").all_inner_texts() == ["search.seed=0", "search.seed=1"]
    assert not page.locator("img, i, .chart a[*|href='x']").count()
    assert "<i>kind</i>" in page.locator(".xtick").all_text_contents()
    assert "<b>bad</b>" in page.locator("pre.error").first.inner_text()
    assert SCRIPT not in coord.load_study(first["study"])._repr_html_()
    with Path(first["folder"], "results.csv").open() as file:
        assert "'=1+1" in {row["config.<i>kind</i>"] for row in csv.DictReader(file)}


LONG_NAME = "the_number_of_calls_to_customer_service_in_the_last_year"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def reported_home(tmp_path_factory):
    return tmp_path_factory.mktemp("reported")


@pytest.fixture(scope="module")
def folders(reported_home):
    """The folders of three studies, by name.

    "rungs" averages trials that reached a second rung or stopped early. "blend" has its test set,
    and too few rounds to be good. "classes" has three classes, and two trials.
    """
    rng = np.random.default_rng(0)

    def wide(rows, seed):
        frame = samples.frame("binary", rows, seed).rename(columns={"spend": LONG_NAME})
        return frame.assign(**{f"n{index}": rng.normal(size=rows) for index in range(30)})

    data = {"train": wide(600, 0), "test": wide(600, 1), "label": "y"}
    space = {"learning_rate": {"type": "float", "low": 0.01, "high": 1, "log": True}}
    space["num_leaves"] = {"type": "int", "low": 2, "high": 6}
    search = {"algorithm": "hyperband", "min_budget": 30, "max_budget": 120, "eta": 2}
    search["iterations"] = 9
    rungs = {"data": data, "space": space, "search": search, "final": {"ensemble": 4}}
    # With this many rows, a trial gets only half of the folds at first.
    narrow = {"train": samples.frame("binary", 3200, 0), "label": "y"}
    narrow["test"] = samples.frame("binary", 600, 1)
    blend = {"data": narrow, "search": {"max_budget": 2}}
    three_classes = {"train": samples.frame("multiclass", 240, 0), "label": "y"}
    classes = {"data": three_classes, "search": {"max_budget": 4}}
    studies = {"rungs": (rungs, 30), "blend": (blend, 3), "classes": (classes, 2)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COORD_HOME", str(reported_home))
        return {
            name: Studio(reported_home, keys | {"name": name}).run(trial_count)[1]
            for name, (keys, trial_count) in studies.items()
        }


@pytest.fixture
def studies(folders, reported_home, monkeypatch):
    """Those folders, with their store at hand."""
    monkeypatch.setenv("COORD_HOME", str(reported_home))
    return folders


def journal(study_folder):
    """Return the jobs and their results by id, from the folder's own JSON."""
    lines = (study_folder / "journal.jsonl").read_text().splitlines()[1:]
    events = [json.loads(line)["event"] for line in lines]
    jobs = {event["job"]["id"]: event["job"] for event in events if event["kind"] == "queued"}
    results = {event["job"]: event["result"] for event in events if event["kind"] == "finished"}
    return jobs, results


def assert_one_best_trial(page, study_folder):
    best = coord.load_study(study_folder).best
    assert page.locator(".trials td").first.inner_text() == str(best.trial)
    line = traces(page, "Parallel coordinates")[-1]
    assert line["name"] == "the best" and f"rank 1<br>trial {best.trial}:" in line["text"][-2]
    assert f"These are trial {best.trial}'s." in words(panel(page, "Best parameters"))
    pasted = {}
    exec(page.locator("pre.code").first.inner_text().rpartition("model = ")[0], pasted)
    for name in "learning_rate", "num_leaves":
        assert pasted["params"].get(name) == best.config.get(name)


def test_charts_hold_what_the_journal_does(studies, view, tmp_path):
    jobs, results = journal(studies["rungs"])
    searched = {name: job for name, job in jobs.items() if job["kind"] == "search"}
    trained = {name: job for name, job in searched.items() if results[name]["curve"]}
    assert 0 < len(trained) < len(searched)
    page = view(coord.report(studies["rungs"], tmp_path / "r.html"))

    points = set()
    for trace in traces(page, "Learning curves"):
        for x, y, text in zip(trace["x"], trace["y"], trace["text"], strict=True):
            if x is not None:
                trial, at, value = re.fullmatch(r"trial (\d+), round (\d+): (.+)", text).groups()
                assert (int(at), float(value)) == (x, y)
                points.add((int(trial), x, y))
    assert points == {
        (j["trial"], *point) for n, j in trained.items() for point in results[n]["curve"]
    }

    values = {
        (job["trial"], job["budget"]): results[name]["value"] for name, job in trained.items()
    }
    [bars], expected = traces(page, "Rank agreement"), {}
    for high in 60, 120:
        promoted = [j["trial"] for j in trained.values() if j["parent"] and j["budget"] == high]
        sides = ([values[trial, budget] for trial in promoted] for budget in (high // 2, high))
        if len(promoted) > 2:
            name = f"{high // 2} → {high}<br>{len(promoted)} trials"
            expected[name] = spearmanr(*sides).statistic
    assert dict(zip(bars["x"], bars["y"], strict=True)) == pytest.approx(expected)

    dots, _, star, _ = traces(page, "Best value")
    assert sorted(dots["y"]) == sorted(results[name]["value"] for name in searched)
    [final] = [results[name] for name, job in jobs.items() if job["kind"] == "final"]
    assert star["y"] == [final["value"]]
    weights = page.locator(".members td:nth-child(2)").all_inner_texts()
    assert weights == [f"{member['weight']:.0%}" for member in final["members"]]
    tiles = " ".join(page.inner_text(".figures").split())
    assert f"The blend on the validation set {final['value']:.4g}" in tiles
    assert f"The blend on the test set {final['metrics']['test']['logloss']:.4g}" in tiles
    assert f"auc {final['metrics']['valid']['auc']:.4g}" in " ".join(
        page.inner_text(".sets").split()
    )
    assert "predicts whether y is yes" in page.inner_text(".finding")

    assert_one_best_trial(page, studies["rungs"])
    best = coord.load_study(studies["rungs"]).best
    said = " ".join(traces(page, "Parallel coordinates")[-1]["text"])
    assert f"learning_rate = {best.config['learning_rate']:.6g}" in said and "rank 1<br>" in said
    assert LONG_NAME in page.locator(".ytick").all_text_contents()
    assert "top 30 of 35 features" in page.inner_text(".panel:has-text('Feature importance')")
    assert str(studies["rungs"].parents[1]) not in page.locator("pre.code").last.text_content()


def test_blend_over_time_is_set_against_the_untuned_booster_on_the_same_folds(
    studies, view, tmp_path
):
    _, results = journal(studies["blend"])
    models = [result for result in results.values() if result["kind"] == "model"]
    models = [model for model in models if model["untuned"] is not None]
    assert len({len(model["folds"]) for model in models}) > 1
    page = view(coord.report(studies["blend"], tmp_path / "r.html"))

    line, untuned = traces(page, "Best value")
    gains = {round(model["untuned"] - model["value"], 9) for model in models}
    assert {round(untuned["y"][0] - value, 9) for value in line["y"]} == gains
    assert line["y"][-1] == models[-1]["value"]
    assert_one_best_trial(page, studies["blend"])
    # The untuned booster has two scores, and each says what it is on.
    last = models[-1]
    assert f"booster ({last['expected']['untuned']:.4g} on new rows)" in page.inner_text(".finding")
    cards = words(page.locator(".figures"))
    assert f"The untuned booster on the held-out folds {last['untuned']:.4g}" in cards


def test_only_the_rows_of_scored_folds_are_counted(studies, tmp_path):
    study = coord.load_study(studies["blend"])
    state = StudyState(study.signature)
    for at, event in study.history():
        state.apply(at, event)
        if state.selections:
            break
    state.sizes = {"valid": 3200}
    folds = len(state.model.folds)
    assert folds < 8

    def rows_shown(store):
        subject = Subject(views.summary(state, at), state, store, study.model)
        text = report_page.write([subject], tmp_path / "r.html").read_text()
        assert f"Only {folds} of its 8 folds were scored." in text
        return re.search(r"<th>rows</th><td>(.*?)</td>", text)[1]

    assert rows_shown(study.store) == f"{400 * folds:,}"
    assert rows_shown(Store(str(tmp_path / "empty"))) == f"about {400 * folds:,}"


def test_two_trials_of_several_classes_answer_a_finger_and_a_mouse(studies, view, tmp_path):
    page = view(coord.report(studies["classes"], tmp_path / "r.html"), **PHONE)
    assert "predicts y, one of 3 classes" in page.inner_text(".finding")
    assert "too few trials to tell" in page.inner_text(".outlook")
    jobs, _ = journal(studies["classes"])
    assert {} in [job["config"] for job in jobs.values() if job["kind"] == "search"]
    assert drawn_trials(page) == {0, 1}
    assert "Calibration" in drawn(page) and "Precision against recall" not in drawn(page)

    chart = panel(page, "Learning curves").locator(".chart")
    ranges = "chart => [chart.layout.xaxis.range, chart.layout.yaxis.range]"
    at_first = chart.evaluate(ranges)
    chart.scroll_into_view_if_needed()
    plot = chart.locator(".nsewdrag").bounding_box()
    for x, y in (plot["width"] - 10, 5), (100, 100), (100, 100):
        page.touchscreen.tap(plot["x"] + x, plot["y"] + y)
        chart.locator(".hovertext", has_text="round").wait_for(timeout=10_000)
    assert chart.evaluate(ranges) == at_first

    page.mouse.move(plot["x"] + 60, plot["y"] + 40)
    page.mouse.down()
    page.mouse.move(plot["x"] + 180, plot["y"] + 160, steps=3)
    page.mouse.up()
    is_zoomed = f"([chart, first]) => String(({ranges})(chart)) !== String(first)"
    page.wait_for_function(is_zoomed, arg=[chart.element_handle(), at_first], timeout=10_000)
    for low, high in (11, 99), (41, 48):
        zoom = "(chart, range) => Plotly.relayout(chart, {'xaxis.range': range}).then(() => {})"
        chart.evaluate(zoom, np.log10([low, high]).tolist())
        labels = [float(label) for label in chart.locator(".xtick").all_text_contents()]
        assert len(labels) > 1 and low <= min(labels) and max(labels) <= high


# The pairs of a chart's labels and buttons that overprint, and the labels that leave it.
CLASHES = """chart => {
    const frame = chart.getBoundingClientRect(), found = [];
    const boxes = [...chart.querySelectorAll("svg text")].filter(one => one.textContent)
        .map(one => [one.textContent, one.getBoundingClientRect()]);
    boxes.push(["the toolbar", chart.querySelector(".modebar").getBoundingClientRect()]);
    boxes.forEach(([text, a], place) => {
        if (a.left < frame.left - 1 || a.right > frame.right + 1) found.push(text);
        for (const [other, b] of boxes.slice(0, place)) {
            const wide = Math.min(a.right, b.right) - Math.max(a.left, b.left);
            const tall = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
            if (wide > 2 && tall > 2) found.push([text, other]);
        }
    });
    return found;
}"""


def test_comparison_fits_a_phone_and_marks_the_winner(studies, view, tmp_path):
    compared = [studies["rungs"], studies["blend"]]
    page = view(coord.report(compared, tmp_path / "r.html"), **PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    tests = [coord.load_study(study).best.metrics["test"]["logloss"] for study in compared]
    assert page.locator(".winner a").all_inner_texts() == ["rungs"]
    leader, other = (words(row) for row in page.locator(".costs tr").all()[1:])
    assert re.fullmatch(r"rungs the leader \d models, [\d.]+ MB [\d.]+ ms", leader)
    gap, low, high = map(float, re.match(r"blend (\S+) \((\S+) to (\S+)\)", other).groups())
    assert gap == pytest.approx(tests[1] - tests[0], rel=0.05) and 0 < low < gap < high
    for score in tests:
        box = page.locator(f".scores td:text-is('{score:.4g}')").first.bounding_box()
        assert box["x"] + box["width"] < 390 and box["y"] < 800
    assert max(table.bounding_box()["height"] for table in page.locator("table").all()) < 800
    clashes = [chart.evaluate(CLASHES) for chart in page.locator(".chart").all()]
    for legend in page.locator(".chart .legend").all():
        box = legend.bounding_box()
        assert box["x"] >= 0 and box["x"] + box["width"] <= 390
    assert len(clashes) > 10 and not any(clashes), clashes
    chart = page.locator(".chart").first
    chart.scroll_into_view_if_needed()
    before, box = page.evaluate("scrollY"), chart.bounding_box()
    finger = page.context.new_cdp_session(page)
    for kind, step in ("touchStart", 0), *(("touchMove", n) for n in range(1, 9)):
        at = {"x": 200, "y": box["y"] + 250 - 15 * step}
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [at]})
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_function("before => scrollY > before + 50", arg=before, timeout=10_000)
