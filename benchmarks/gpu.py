"""Does each booster do on a GPU what it does on the CPU?

Every case takes a job's path on both devices: it bins, trains, saves, resumes, and trains again on
the same bins. A process of its own runs it, since a booster may crash.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.gpu_cases import PARAMETERS, Case, cases_of, table_of
from coord import boosters
from coord.boosters import RATE, brief
from coord.schema import Config
from coord.storage import Matrix

ROUNDS = 40
MOST_SECONDS = 60
GAP_TOLERANCE = 0.002
LOSS_TOLERANCE = 0.04  # As a share of the CPU's loss.


def loss(case: Case, rows: Matrix, predicted: np.ndarray) -> float:
    if case.task == "ranking":
        return float(1 - np.corrcoef(predicted, rows.y)[0, 1])
    if predicted.ndim == 2:
        predicted = predicted[np.arange(len(rows.y)), rows.y.astype(int)]
        return float(np.sqrt(np.mean((1 - predicted) ** 2)))
    return float(np.sqrt(np.mean((predicted - rows.y) ** 2)))


def gap(running: np.ndarray, saved: np.ndarray) -> float:
    """Return how far a saved model's predictions are from those that it gave while training."""
    return float(np.sqrt(np.mean((running - saved) ** 2)) / (saved.std() or 1))


def train(case: Case, device: Config) -> Config:
    """Return a case's losses and gaps on a device."""
    booster = boosters.module(case.booster)
    training, rows, held = table_of(case)
    params = booster.complete(training, {RATE: 0.15} | case.params) | device
    binned = booster.bin(training, params, [rows, held], 1)

    def run(rounds: int, model: bytes | None) -> tuple[np.ndarray, bytes]:
        seed = 1 if model else 0
        fit = booster.start(params, binned, model, 1, seed)
        for _ in range(rounds):
            fit.step()
        return np.array(fit.predict()[0]), fit.fitted.save()

    def predict(model: bytes) -> np.ndarray:
        return booster.load(model, 1).predict(held.x, None, held.margin)

    running, model = run(ROUNDS, None)
    saved = predict(model)
    figures = {"loss": loss(case, held, saved), "gap": gap(running, saved)}
    _, half_trained = run(ROUNDS // 2, None)
    if boosters.kind(case.booster).can_resume(params):
        running, model = run(ROUNDS // 2, half_trained)
        saved = predict(model)
        figures["resumed"] = loss(case, held, saved)
        figures["resumed gap"] = gap(running, saved)
    _, model = run(ROUNDS, None)
    figures["again"] = loss(case, held, predict(model))
    return figures


def _child(case: Case, device: Config, folder: str) -> None:
    os.dup2(os.open(Path(folder, "log"), os.O_WRONLY | os.O_CREAT), 2)
    try:
        figures = train(case, device)
    except Exception as error:
        figures = {"error": brief(error)[:200]}
    Path(folder, "figures").write_text(json.dumps(figures))


def apart(case: Case, device: Config) -> Config:
    """Train a case in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        child = multiprocessing.get_context("forkserver").Process(
            target=_child, args=(case, device, folder)
        )
        child.start()
        child.join(MOST_SECONDS)
        child.kill()
        file = Path(folder, "figures")
        if file.exists():
            return json.loads(file.read_text())
        return {"error": f"status {child.exitcode}: {Path(folder, 'log').read_text()[-200:]!r}"}


def faults(cpu: Config, gpu: Config) -> list[str]:
    """Return how the GPU's figures differ from the CPU's. A case that the CPU refuses has none."""
    if "error" in cpu:
        return []
    if "error" in gpu:
        return [gpu["error"]]
    differences = []
    for name in cpu:
        tolerance = GAP_TOLERANCE if "gap" in name else LOSS_TOLERANCE * cpu[name]
        if not abs(gpu[name] - cpu[name]) <= tolerance:  # NaN fails too.
            differences.append(f"{name} {gpu[name]:.3f} against {cpu[name]:.3f}")
    return differences


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("booster", choices=PARAMETERS)
    parser.add_argument("--at-once", type=int, default=4, help="cases that share the GPU")
    parser.add_argument("--out", type=Path, help="a file for every case's figures")
    options = parser.parse_args()
    device = boosters.probe_gpu(options.booster, 1 / options.at_once)
    if isinstance(device, str):
        sys.exit(f"{options.booster} does not train on a GPU here: {device}")
    multiprocessing.set_forkserver_preload([f"coord.boosters.{options.booster}.training"])

    def both(case: Case) -> Config:
        cpu = apart(case, {})
        gpu = apart(case, device)
        differences = faults(cpu, gpu)
        if differences:
            print(f"{case}: {'; '.join(differences)}", flush=True)
        return {"case": str(case), "cpu": cpu, "gpu": gpu, "agrees": not differences}

    with ThreadPoolExecutor(options.at_once) as pool:
        rows = list(pool.map(both, cases_of(options.booster)))
    print(f"{options.booster}: {sum(row['agrees'] for row in rows)} of {len(rows)} cases agree")
    if options.out:
        options.out.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
