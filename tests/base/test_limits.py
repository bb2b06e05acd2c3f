"""Past each limit, a command refuses at once and says what to do. All run under two caps."""

import gzip
import json
import struct
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from coord.base import limits
from tests.support import samples
from tests.support.machines import echo_study
from tests.support.rig import COORD
from tests.support.studio import tuned

pytestmark = pytest.mark.stack

MOST_BYTES, MOST_SECONDS = 700e6, 90
# One process tries every case, since starting Python is most of the time of each.
DRIVER = """
import json, sys
from tests.support.machines import call
for arguments in json.loads(sys.argv[1]):
    done = call(*arguments)
    print(json.dumps([done.returncode, done.stderr]), flush=True)
"""


def study(**keys):
    return json.dumps({"data": {"train": "t.csv", "label": "y"}} | keys)


def table(name):
    return study(data={"train": name, "label": "y"})


def laughs(merge):
    uses = [", ".join([f"*l{n}"] * 9) for n in range(12)]
    form = "l{0}: &l{0} {{<<: [{1}]}}" if merge else "l{0}: &l{0} [{1}]"
    return "l0: &l0 {a: 1}\n" + "\n".join(form.format(n + 1, use) for n, use in enumerate(uses))


def lying_zip(path, sizes):
    """Its directory claims these sizes, which is all that a refusal may need to read."""
    with zipfile.ZipFile(path, "w") as archive:
        for name in sizes:
            archive.writestr(name, '{"format": 1}')
        for member in archive.infolist():
            member.file_size = sizes[member.filename]


def test_each_limit_is_refused_quickly_in_little_memory(machine, request):
    folder, unit = machine.folder, {"type": "float", "low": 0, "high": 1}
    samples.frame("binary", 100, 0).to_csv(folder / "t.csv", index=False)
    pd.DataFrame({"x": 1, "y": [f"c{n}" for n in range(3000)]}).to_csv(folder / "classes.csv")
    for name, size in {"huge.json": 1 << 33, "huge.csv": 1 << 40}.items():
        with (folder / name).open("wb") as file:
            file.write(b"x,y\n1,2\n" * 999)
            file.truncate(size)  # A hole, which takes no disk.
    (folder / "bomb.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 2**21) * 2000)
    (folder / "line.csv.gz").write_bytes(gzip.compress(b"x" * 2**20) * 80)
    (folder / "wide.csv").write_text(",".join(f"c{n}" for n in range(limits.COLUMNS + 1)))
    with parquet.ParquetWriter(
        folder / "tall.parquet", pa.schema({"x": pa.int8(), "y": pa.int8()})
    ) as writer:
        for _ in range(80):
            writer.write_table(pa.table(dict.fromkeys("xy", np.zeros(10**6, np.int8))))
    head = {"coord-export.json": 13, "journal.jsonl": 13}
    lying_zip(folder / "big.zip", head | {"store/data/x": limits.ARCHIVE_BYTES})
    lying_zip(folder / "journal.zip", head | {"journal.jsonl": limits.JOURNAL_BYTES + 1})
    lying_zip(folder / "many.zip", head)
    many = bytearray((folder / "many.zip").read_bytes())
    start = struct.unpack_from("<I", many, len(many) - 6)[0]
    entries = bytes(many[start:-22]) * (limits.ARCHIVE_FILES // 2 + 1)
    struct.pack_into("<I", many, len(many) - 10, len(entries))
    (folder / "many.zip").write_bytes(many[:start] + entries + many[-22:])
    cases = {
        "huge.json": (None, "over the limit of 8 MiB"),
        "deep.json": ("[" * 10**6, "the limit is 32 levels"),
        "nested.json": (study(params={"a": json.loads("[" * 40 + "]" * 40)}), "32 levels"),
        "deep.yaml": ("[" * 10**6, "the limit is 32 levels"),
        "deep.toml": ("a=" + "[" * 10**6, "the limit is 32 levels"),
        "laughs.yaml": (laughs(merge=False), "over 500,000 values"),
        "merges.yaml": (laughs(merge=True), "over 500,000 values"),
        "dimensions.json": (study(space={f"d{n}": unit for n in range(1001)}), "limit is 1,000"),
        "classes.json": (table("classes.csv"), "takes 1000 at most"),
        "rungs.json": (study(search={"min_budget": 1, "max_budget": 10**9}), "over 100,000 times"),
        "folds.json": (study(data={"train": "t.csv", "folds": 51}), "less than or equal to 50"),
        "columns.json": (table("wide.csv"), "over 50,000 columns"),
        "line.json": (table("line.csv.gz"), "a line of over 64 MiB"),
        "csv.json": (table("huge.csv"), "Use a sample of its rows"),
        "bomb.json": (table("bomb.csv.gz"), "Use a sample of its rows"),
        "parquet.json": (table("tall.parquet"), "Use a sample of its rows"),
        "grid.json": (json.dumps({"product": {key: [*range(99)] for key in "abcdef"}}), "is 1,000"),
        "big.zip": (None, "unpacks to over 20 GiB"),
        "journal.zip": (None, "journal is over 512 MiB"),
        "many.zip": (None, "over 200,000 files"),
    }
    for name, (content, _) in cases.items():
        if content:
            (folder / name).write_text(content)
    commands = [["import" if ".zip" in n else "grid" if "grid" in n else "check", n] for n in cases]
    machine.env |= {"COORD_MEMORY_GB": "1", "PYTHONPATH": str(request.config.rootpath)}
    ran = machine.capped(
        [sys.executable, "-c", DRIVER, json.dumps(commands)], MOST_BYTES, MOST_SECONDS
    )
    assert ran.status == 0, ran
    for (name, (_, expected)), line in zip(cases.items(), ran.output.splitlines(), strict=True):
        status, printed = json.loads(line)
        message = printed.splitlines()[-1]  # A busy machine prints progress before it.
        assert status == 2 and message.startswith(f"{name}: ") and expected in message, message


def test_log_keeps_its_start_and_its_end(warm, tmp_path):
    script = "echo first; yes $(printf %0999d 0) | head -c 100000000; echo; echo last; echo loss=1"
    study = warm.json("submit", warm.write(echo_study(tmp_path.name, 1, script)))["study"]
    ran = warm.capped([COORD, "logs", study], MOST_BYTES, MOST_SECONDS)
    lines = ran.output.splitlines()
    assert (ran.status, lines[1], lines[-3]) == (0, "first", "last")
    assert "bytes are left out" in ran.output
    assert limits.LOG_BYTES < len(ran.output) < limits.LOG_BYTES + 100_000


def test_predict_streams_a_file_that_is_larger_than_its_memory(machine, tmp_path):
    frame = samples.frame("regression", 200, 0)
    study = tuned(tmp_path, {"train": frame, "label": "y"})
    header, _, rows = frame.assign(note="x" * 5000).to_csv(index=False).encode().partition(b"\n")
    copies = 1 + int(500e6) // len(rows)
    with (tmp_path / "big.csv").open("wb") as file:
        file.writelines([header, b"\n", *[rows] * copies])
    command = [COORD, "predict", study.folder, "big.csv", "--out", "out.parquet"]
    ran = machine.capped(command, 450e6, MOST_SECONDS)
    (tmp_path / "big.csv").unlink()
    assert ran.status == 0, ran
    expected = np.tile(study.model().predict(frame), copies)
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "out.parquet").prediction, expected)
