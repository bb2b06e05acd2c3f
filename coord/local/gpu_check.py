"""Train each booster on a GPU and on the CPU, and compare them.

This file needs only NumPy and a booster. Copy it to any machine with a card, and run it.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np

ROWS = 1_000_000
COLUMNS = 50
ROUNDS = 200
RATE = 0.1
WARM_UP_ROWS = 2000  # A first fit loads the driver, which a worker does only once.
MOST_EXTRA_LOSS = 0.02
MOST_SECONDS = 900
POLL_SECONDS = 0.05
LONGEST_ERROR = 300
FAILED = 1  # The exit status of a fit that printed its error.

Predict = Callable[[np.ndarray], np.ndarray]


def _train_lightgbm(x: np.ndarray, y: np.ndarray, on_gpu: bool) -> Predict:
    import lightgbm

    params = {"device_type": "cuda" if on_gpu else "cpu", "learning_rate": RATE, "verbosity": -1}
    booster = lightgbm.train(params, lightgbm.Dataset(x, y, params=params), ROUNDS)
    return lambda rows: np.asarray(booster.predict(rows))


def _train_xgboost(x: np.ndarray, y: np.ndarray, on_gpu: bool) -> Predict:
    import xgboost

    params = {"device": "cuda" if on_gpu else "cpu", "learning_rate": RATE, "verbosity": 0}
    booster = xgboost.train(params, xgboost.DMatrix(x, y), ROUNDS)
    device = json.loads(booster.save_config())["learner"]["generic_param"]["device"]
    if on_gpu and device == "cpu":
        raise RuntimeError("it fell back to the CPU")
    return lambda rows: booster.predict(xgboost.DMatrix(rows))


def _train_catboost(x: np.ndarray, y: np.ndarray, on_gpu: bool) -> Predict:
    import catboost

    params = {
        "iterations": ROUNDS,
        "learning_rate": RATE,
        "logging_level": "Silent",
        "allow_writing_files": False,
    }
    if on_gpu:
        params.update(task_type="GPU", devices="0")
    model = catboost.CatBoost(params)
    model.fit(x, y)
    return lambda rows: model.predict(rows)


TRAINERS = {"lightgbm": _train_lightgbm, "xgboost": _train_xgboost, "catboost": _train_catboost}


@dataclass(frozen=True)
class Fit:
    rmse: float
    seconds: float
    peak_mb: int  # What the card's memory in use rose by.


@dataclass(frozen=True)
class Comparison:
    gpu: Fit
    cpu: Fit

    @property
    def agrees(self) -> bool:
        return self.gpu.rmse <= self.cpu.rmse * (1 + MOST_EXTRA_LOSS)

    def __str__(self) -> str:
        gpu = self.gpu
        cpu = self.cpu
        return (
            f"RMSE {gpu.rmse:.4f} on the GPU, {cpu.rmse:.4f} on the CPU; {gpu.seconds:.1f} s "
            f"against {cpu.seconds:.1f} s, a speed-up of {cpu.seconds / gpu.seconds:.1f}; "
            f"at most {gpu.peak_mb:,} MB of device memory"
        )


def compare(name: str, rows: int = ROWS) -> Comparison | str:
    """Return a booster's fits on the GPU and on the CPU, or why one of them failed."""
    try:
        return Comparison(
            gpu=measure(name, on_gpu=True, rows=rows), cpu=measure(name, on_gpu=False, rows=rows)
        )
    except ChildProcessError as error:
        return str(error)


def measure(name: str, on_gpu: bool, rows: int) -> Fit:
    """Fit in a process of its own, which may crash, and which gives the card's memory back."""
    command = [sys.executable, "-P", __file__, json.dumps([name, on_gpu, rows])]
    device = "GPU" if on_gpu else "CPU"
    deadline = time.monotonic() + MOST_SECONDS
    idle_mb = _used_mb() if on_gpu else 0
    peak_mb = idle_mb
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as child:
        while child.poll() is None:
            if time.monotonic() > deadline:
                child.kill()
                raise ChildProcessError(f"no result on the {device} in {MOST_SECONDS} s")
            if on_gpu:
                peak_mb = max(peak_mb, _used_mb())
            time.sleep(POLL_SECONDS)
        output, _ = child.communicate()
    last_line = output.strip().rpartition("\n")[2]
    status = child.returncode
    if status:
        reason = last_line if status == FAILED else f"it ended with status {status}"
        raise ChildProcessError(f"it did not train on the {device}: {reason}")
    rmse, seconds = json.loads(last_line)
    return Fit(rmse, seconds, peak_mb - idle_mb)


def _used_mb() -> int:
    """Return the memory in use on the first visible card."""
    card = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    query = [f"--id={card}", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    answer = subprocess.run(["nvidia-smi", *query], capture_output=True, text=True, check=False)
    if answer.returncode:
        raise ChildProcessError(f"nvidia-smi says {(answer.stdout + answer.stderr).strip()!r}")
    return round(int(answer.stdout) * 2**20 / 1e6)


def _fit(name: str, on_gpu: bool, rows: int) -> tuple[float, float]:
    """Train on a made-up table, and return the RMSE on further rows and the seconds it took."""
    rng = np.random.default_rng(0)
    test_rows = rows // 5
    x = rng.standard_normal((rows + test_rows, COLUMNS), np.float32)
    y = np.sin(2 * x[:, :5]).sum(axis=1) + x[:, 5] * x[:, 6] + rng.standard_normal(len(x))
    train = TRAINERS[name]
    train(x[:WARM_UP_ROWS], y[:WARM_UP_ROWS], on_gpu)
    began = time.perf_counter()
    predict = train(x[:rows], y[:rows], on_gpu)
    seconds = time.perf_counter() - began
    errors = predict(x[rows:]) - y[rows:]
    return float(np.sqrt(np.mean(errors**2))), seconds


def _print_fit(name: str, on_gpu: bool, rows: int) -> int:
    """Be the process that `measure` starts, and return its exit status."""
    try:
        print(json.dumps(_fit(name, on_gpu, rows)))
    except Exception as error:  # Each library has its own kinds.
        first_line = str(error).strip().partition("\n")[0]
        print(first_line[:LONGEST_ERROR])
        return FAILED
    return 0


def main() -> int:
    """Compare each installed booster, and return 0 if any trains as well on the GPU."""
    if len(sys.argv) > 1:
        return _print_fit(*json.loads(sys.argv[1]))
    if not shutil.which("nvidia-smi"):
        print("No GPU: nvidia-smi is not on PATH.")
        return FAILED
    status = FAILED
    for name in filter(find_spec, TRAINERS):
        outcome = compare(name)
        print(f"{name}: {outcome}", flush=True)
        if isinstance(outcome, Comparison) and outcome.agrees:
            status = 0
    return status


if __name__ == "__main__":
    sys.exit(main())
