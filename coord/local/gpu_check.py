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

ROWS, COLUMNS, ROUNDS, RATE = 1_000_000, 50, 200, 0.1
WARM_UP_ROWS = 2000  # A first fit loads the driver, which a worker does only once.
MOST_EXTRA_LOSS = 0.02
MOST_SECONDS = 900
Predict = Callable[[np.ndarray], np.ndarray]


def _lightgbm(x: np.ndarray, y: np.ndarray, on_gpu: bool) -> Predict:
    import lightgbm

    params = {"device_type": "cuda" if on_gpu else "cpu", "learning_rate": RATE, "verbosity": -1}
    booster = lightgbm.train(params, lightgbm.Dataset(x, y, params=params), ROUNDS)
    return lambda rows: np.asarray(booster.predict(rows))


def _xgboost(x: np.ndarray, y: np.ndarray, on_gpu: bool) -> Predict:
    import xgboost

    params = {"device": "cuda" if on_gpu else "cpu", "learning_rate": RATE, "verbosity": 0}
    booster = xgboost.train(params, xgboost.DMatrix(x, y), ROUNDS)
    if on_gpu and json.loads(booster.save_config())["learner"]["generic_param"]["device"] == "cpu":
        raise RuntimeError("it fell back to the CPU")
    return lambda rows: booster.predict(xgboost.DMatrix(rows))


def _catboost(x: np.ndarray, y: np.ndarray, on_gpu: bool) -> Predict:
    import catboost

    device = {"task_type": "GPU", "devices": "0"} if on_gpu else {}
    quiet = {"logging_level": "Silent", "allow_writing_files": False}
    model = catboost.CatBoost({"iterations": ROUNDS, "learning_rate": RATE} | device | quiet)
    model.fit(x, y)
    return lambda rows: model.predict(rows)


TRAINERS = {"lightgbm": _lightgbm, "xgboost": _xgboost, "catboost": _catboost}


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
        gpu, cpu = self.gpu, self.cpu
        return (
            f"RMSE {gpu.rmse:.4f} on the GPU, {cpu.rmse:.4f} on the CPU; {gpu.seconds:.1f} s "
            f"against {cpu.seconds:.1f} s, a speed-up of {cpu.seconds / gpu.seconds:.1f}; "
            f"at most {gpu.peak_mb:,} MB of device memory"
        )


def compare(name: str, rows: int = ROWS) -> Comparison | str:
    """The two fits, or why one of them failed."""
    try:
        return Comparison(measure(name, True, rows), measure(name, False, rows))
    except ChildProcessError as error:
        return str(error)


def measure(name: str, on_gpu: bool, rows: int) -> Fit:
    """In a process of its own, which may crash, and which gives the card's memory back."""
    command = [sys.executable, "-P", __file__, json.dumps([name, on_gpu, rows])]
    where, deadline = "GPU" if on_gpu else "CPU", time.monotonic() + MOST_SECONDS
    before = peak = _used_mb() if on_gpu else 0
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as child:
        while child.poll() is None:
            if time.monotonic() > deadline:
                child.kill()
                raise ChildProcessError(f"no result on the {where} in {MOST_SECONDS} s")
            peak = max(peak, _used_mb() if on_gpu else 0)
            time.sleep(0.05)
        said = child.communicate()[0].strip().rpartition("\n")[2]
    if child.returncode:
        reason = said if child.returncode == 1 else f"it ended with status {child.returncode}"
        raise ChildProcessError(f"it did not train on the {where}: {reason}")
    rmse, seconds = json.loads(said)
    return Fit(rmse, seconds, peak - before)


def _used_mb() -> int:
    card = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    query = [f"--id={card}", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    answer = subprocess.run(["nvidia-smi", *query], capture_output=True, text=True, check=False)
    if answer.returncode:
        raise ChildProcessError(f"nvidia-smi says {(answer.stdout + answer.stderr).strip()!r}")
    return round(int(answer.stdout) * 2**20 / 1e6)


def _fit(name: str, on_gpu: bool, rows: int) -> tuple[float, float]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows + rows // 5, COLUMNS), np.float32)
    y = np.sin(2 * x[:, :5]).sum(axis=1) + x[:, 5] * x[:, 6] + rng.standard_normal(len(x))
    TRAINERS[name](x[:WARM_UP_ROWS], y[:WARM_UP_ROWS], on_gpu)
    began = time.perf_counter()
    predict = TRAINERS[name](x[:rows], y[:rows], on_gpu)
    seconds = time.perf_counter() - began
    return float(np.sqrt(np.mean((predict(x[rows:]) - y[rows:]) ** 2))), seconds


def main() -> int:
    if len(sys.argv) > 1:
        try:
            print(json.dumps(_fit(*json.loads(sys.argv[1]))))
        except Exception as error:  # Each library has its own kinds.
            print(str(error).strip().partition("\n")[0][:300])
            return 1
        return 0
    if not shutil.which("nvidia-smi"):
        print("No GPU: nvidia-smi is not on PATH.")
        return 1
    passed = False
    for name in filter(find_spec, TRAINERS):
        found = compare(name)
        passed |= isinstance(found, Comparison) and found.agrees
        print(f"{name}: {found}", flush=True)
    return not passed


if __name__ == "__main__":
    sys.exit(main())
