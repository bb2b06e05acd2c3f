"""Run the race, print its tables and draw its curves.

Each run is added to --out as it ends. Runs that are there already are not repeated.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks import tables
from benchmarks.race import TUNERS, report
from tests.support.rig import Machine

ROOT = Path(__file__).resolve().parents[2]


def run(tuner: str, table: tables.Table, seconds: float, seed: int) -> dict[str, object]:
    """In a process of its own, whose HOME keeps Ray from probing the network."""
    with tempfile.TemporaryDirectory() as name, Machine(folder := Path(name)) as machine:
        (folder / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
        heat = {"tuner": tuner, "task": table.task, "data": table.data}
        (folder / "heat.json").write_text(json.dumps(heat | {"seconds": seconds, "seed": seed}))
        process = machine.spawn(
            [sys.executable, "-m", "benchmarks.race.heat"],
            HOME=name,
            XDG_CACHE_HOME=str(tables.CACHE.parents[1]),
            PYTHONPATH=str(ROOT),
            RAY_TMPDIR=name,
            RAY_USAGE_STATS_ENABLED="0",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        )
        if process.wait(5 * seconds + 300):
            raise SystemExit(f"{tuner} failed on {table.name}:\n{machine.log(process)[-4000:]}")
        return dict(json.loads((folder / "result.json").read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables.add_options(parser, "kept-out design")
    parser.add_argument("--tuners", nargs="+", choices=TUNERS, default=list(TUNERS))
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("build/race.jsonl"))
    parser.add_argument("--picture", type=Path, default=Path("build/race.png"))
    parser.add_argument("--report", action="store_true", help="run nothing: report on --out")
    options = parser.parse_args()
    options.out.parent.mkdir(parents=True, exist_ok=True)
    options.out.touch()
    runs = [run for run in report.read(options.out) if run.seconds == options.seconds]
    done = {(run.table, run.tuner, run.seed) for run in runs}
    chosen = [] if options.report else tables.chosen(options)
    for seed in range(options.seeds):
        for table in chosen:
            for tuner in options.tuners:
                if (table.name, tuner, seed) in done:
                    continue
                about = {"table": table.name, "kept_out": table.kept_out, "tuner": tuner}
                about |= {"seed": seed, "seconds": options.seconds}
                line = json.dumps(about | run(tuner, table, options.seconds, seed))
                with options.out.open("a") as file:
                    file.write(line + "\n")
                runs.append(report.Run(**json.loads(line)))
                print(table.name, tuner, seed, f"{runs[-1].final:.5g}", file=sys.stderr, flush=True)
    if not runs:
        raise SystemExit(f"{options.out} has no run of {options.seconds:g} s. Leave out --report.")
    print(report.text(runs))

    from benchmarks.race import picture

    picture.draw(runs, options.picture)


if __name__ == "__main__":
    main()
