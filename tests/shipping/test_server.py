"""`coord serve`, as a process that real requests reach."""

import json
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import coord
from tests.support.rig import COORD, Machine, free_port, wait_for

pytestmark = pytest.mark.stack

FOLDER = Path(__file__).parents[1] / "fixtures/model-10"


def ask(port, path, body=None, **headers):
    content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", content, headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return answer.status, json.load(answer)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


def started(machine, **env):
    port = free_port()
    machine.spawn([COORD, "serve", FOLDER, "--port", port, "--max-body-mb", 0.05], **env)

    def is_up():
        with suppress(OSError):
            return ask(port, "/health") == (200, {"status": "ok"})

    wait_for(is_up, "the server")
    return port


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with Machine(tmp_path_factory.mktemp("serve")) as machine:
        yield machine


@pytest.fixture(scope="module")
def port(machine):
    return started(machine)


@pytest.fixture(scope="module")
def rows():
    table = FOLDER / "table.csv"
    table = table if table.exists() else FOLDER.parent / "format-1/table.csv"
    return json.loads(pd.read_csv(table)[:30].to_json(orient="records"))


def test_it_gives_what_the_model_predicts(port, rows):
    model = coord.load_model(FOLDER)
    for body, some in (rows[0], rows[:1]), (rows, rows), ([], []):
        expected = model.predict_table(some).to_pylist()
        assert ask(port, "/predict", body) == (200, {"predictions": expected})
    _, explained = ask(port, "/predict?explain=true", rows[0])
    assert explained["predictions"] == model.predict_table(rows[:1], explain=True).to_pylist()


def test_mistakes_are_named_and_the_server_goes_on(port, rows):
    features = coord.load_model(FOLDER).card.encoding.features
    number = next(column.name for column in features if column.kind == "number")
    lacking = {name: cell for name, cell in rows[0].items() if name != number}
    for path, body, status, words in [
        ("/predict", lacking, 400, number),
        ("/predict", [rows[0], lacking], 400, number),
        ("/predict", rows[0] | {number: "many"}, 400, number),
        ("/predict", rows[0] | {number: [1, 2]}, 400, number),
        ("/predict", rows[0] | {number: {"a": 1}}, 400, number),
        ("/predict", str(FOLDER / "model.json"), 400, "holds no rows"),
        ("/predict", b"{", 400, "not JSON"),
        ("/predict", b"\xff", 400, "not JSON"),
        ("/predict", b"[" * 40_000, 400, "not JSON"),
        ("/predict", rows * 100, 413, "--max-body-mb"),
        ("/predict?interval=wide", rows[0], 400, "interval"),
        ("/predict?keep=y", rows[0], 400, "no option"),
        ("/predict", None, 405, "POST /predict"),
    ]:
        got, answer = ask(port, path, body)
        assert got == status and words in answer["error"], answer
    assert ask(port, "/predict", rows[0])[0] == 200


def test_page_of_another_site_is_refused(port, rows):
    assert ask(port, "/predict", rows[0], Origin="https://example.org")[0] == 403
    assert ask(port, "/predict", rows[0], Host="example.org")[0] == 403


def test_token_is_needed_off_loopback_and_is_then_checked(machine, rows):
    refused = machine.spawn([COORD, "serve", FOLDER, "--host", "0.0.0.0"])
    assert refused.wait(30) == 2 and "COORD_SERVE_TOKEN" in machine.log(refused)
    port = started(machine, COORD_SERVE_TOKEN="secret")
    for header, status in ("", 401), ("Bearer other", 401), ("Bearer secret", 200):
        assert ask(port, "/predict", rows[0], Authorization=header)[0] == status
