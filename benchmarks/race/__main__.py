"""Run the race, and print its tables.

Each run is added to --out as it ends. Runs that are there already are not repeated.
"""

import argparse
import itertools
import json
import sys
import tempfile
from pathlib import Path

from benchmarks import tables
from benchmarks.race import ENTRANTS, report
from coord.base import environment
from tests.support.rig import Machine

BENCHMARKS = Path(__file__).resolve().parents[1]


def run(python: str, heat: dict[str, object], seconds: float) -> dict[str, object]:
    """Run a heat in a process of its own, whose HOME keeps Ray from probing the network."""
    with tempfile.TemporaryDirectory() as name, Machine(Path(name)) as machine:
        folder = machine.folder
        (folder / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        (folder / "heat.json").write_text(json.dumps(heat))
        (folder / "benchmarks").symlink_to(BENCHMARKS)  # And not this coord, beside it.
        process = machine.spawn(
            [python, "-m", "benchmarks.race.heat"],
            HOME=name,
            XDG_CACHE_HOME=str(tables.CACHE.parents[1]),
            PYTHONPATH=name,
            RAY_TMPDIR=name,
            RAY_USAGE_STATS_ENABLED="0",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        )
        if process.wait(5 * seconds + 300):
            raise SystemExit(f"{heat} failed:\n{machine.log(process)[-4000:]}")
        return dict(json.loads((folder / "result.json").read_text()))


def python_of(entrant: str, options: argparse.Namespace) -> str:
    option = ENTRANTS[entrant].environment
    if not option:
        return sys.executable
    python = getattr(options, option)
    if not python:
        raise SystemExit(f"{entrant} needs --{option}. Give it, or name other --entrants.")
    return python


def run_missing_heats(options: argparse.Namespace) -> None:
    done = {(old.seed, old.table, old.entrant, old.seconds) for old in report.read(options.out)}
    seconds = options.seconds
    heats = itertools.product(range(options.seeds), tables.chosen(options), options.entrants)
    for seed, table, entrant in heats:
        if (seed, table.name, entrant, seconds) in done:
            continue
        entry = {"entrant": entrant, "seed": seed, "seconds": seconds}
        heat = entry | {"task": table.task, "data": table.data, "cores": environment.usable_cores()}
        result = run(python_of(entrant, options), heat, seconds)
        with options.out.open("a") as file:
            print(json.dumps({"table": table.name} | entry | result), file=file)
        print(table.name, entrant, seed, result["loss"], file=sys.stderr, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables.add_options(parser, "kept-out")
    parser.add_argument("--entrants", nargs="+", choices=ENTRANTS, default=list(ENTRANTS))
    parser.add_argument("--autogluon", help="the Python of AutoGluon's environment")
    parser.add_argument("--released", help="the Python of an environment with an earlier coord")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("build/race.jsonl"))
    parser.add_argument("--report", action="store_true", help="run nothing: report on --out")
    options = parser.parse_args()
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.touch()
    if not options.report:
        run_missing_heats(options)
    print(report.text(report.read(options.out)))


if __name__ == "__main__":
    main()
