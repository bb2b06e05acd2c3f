"""coord on a warm stack, given the table and the time. An earlier release can run it too."""

import subprocess
import sys
from pathlib import Path

import coord
from benchmarks.race.heat import Heat

KEYS = {
    "single": {"final": {"ensemble": 1}},
    "xgboost": {"model": "xgboost", "final": {"ensemble": 1}},
}


def race(heat: Heat) -> None:
    study = {
        "data": {"train": str(heat.table()), "label": heat.label},
        "task": heat.task,
        "search": {"seed": heat.seed},
        "stop": {"seconds": heat.seconds},
    }
    if heat.entrant != "released":
        study["data"]["split"] = heat.data["split"]
    command, submit = Path(sys.executable).with_name("coord"), coord.submit
    subprocess.run([command, "up"], check=True)
    heat.start()
    done = submit(study | KEYS.get(heat.entrant, {})).wait()
    heat.stop()
    info, model, jobs = done.info(), done.model(), done.snapshot().jobs.values()
    heat.notes |= {"trials": info["counts"]["trials"], "failed": info["counts"]["failed"]}
    heat.notes |= {"value": info["best"]["value"], "expected": info.get("expected")}
    fits = [job for job in jobs if job.result and job.job.kind in ("search", "refit")]
    span = max(job.finished for job in fits) - min(job.started for job in fits)
    training = sum(job.outcome.booster_seconds for job in fits)
    heat.notes["booster_share"] = round(training / span / heat.cores, 3)
    subprocess.run([command, "down"], check=True)
    folder = Path(info["folder"])
    files = [folder / "model.json", *(list(folder.glob("member-*")) or folder.glob("model.[tu]*"))]
    predict = model.predict if model.classes is None else model.predict_proba
    heat.finish(predict, model.classes, files)
