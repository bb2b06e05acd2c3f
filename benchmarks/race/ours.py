"""coord on a warm stack, given the table and the time. An earlier release can run it too."""

import subprocess
import sys
from pathlib import Path

import coord
from benchmarks.race.heat import Heat

KEYS = {
    "best": {"final": {"speed": "best"}},
    "single": {"final": {"ensemble": 1}},
    "xgboost": {"model": "xgboost", "final": {"ensemble": 1}},
}


def booster_share(study: "coord.Study", cores: int) -> float:
    """Return the share of the slots' time that went to the booster, from first fit to last."""
    jobs = study.snapshot().jobs.values()
    fits = [job for job in jobs if job.result and job.job.kind in ("search", "refit")]
    span = max(job.finished for job in fits) - min(job.started for job in fits)
    return sum(job.outcome.booster_seconds for job in fits) / span / cores


def model_files(folder: Path) -> list[Path]:
    boosters = list(folder.glob("member-*")) or list(folder.glob("model.[tu]*"))
    return [folder / "model.json", *boosters]


def race(heat: Heat) -> None:
    study = {
        "data": {"train": str(heat.table()), "label": heat.label, "split": heat.data["split"]},
        "task": heat.task,
        "search": {"seed": heat.seed},
        "stop": {"seconds": heat.seconds},
    }
    command = Path(sys.executable).with_name("coord")
    submit = coord.submit  # This imports it, before the clock starts.
    subprocess.run([command, "up"], check=True)
    heat.start()
    done = submit(study | KEYS.get(heat.entrant, {})).wait()
    heat.stop()
    info = done.info()
    model = done.model()
    heat.notes |= {
        "trials": info["counts"]["trials"],
        "failed": info["counts"]["failed"],
        "value": info["best"]["value"],
        "expected": info.get("expected"),
        "booster_share": round(booster_share(done, heat.cores), 3),
    }
    subprocess.run([command, "down"], check=True)
    predict = model.predict if model.classes is None else model.predict_proba
    heat.finish(predict, model.classes, model_files(Path(info["folder"])))
