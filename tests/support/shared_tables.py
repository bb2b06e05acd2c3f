"""A folder of tables: index.json, and NAME/{train,valid,test}.csv.gz for each."""

import json
from pathlib import Path

DEFAULT = Path(__file__).resolve().parents[3] / "shared/data"


def index(folder: Path) -> dict[str, dict[str, str]]:
    if not (folder / "index.json").exists():
        raise SystemExit(f"{folder} has no index.json. Name the folder of tables with --data.")
    return dict(json.loads((folder / "index.json").read_text()))


def data_section(folder: Path, name: str) -> dict[str, str]:
    parts = {part: str(folder / name / f"{part}.csv.gz") for part in ("train", "valid", "test")}
    return {**parts, "label": index(folder)[name]["label"], "split": "random"}
