"""The program that command.json tunes. It goes on from the model in its folder."""

import argparse
from pathlib import Path

import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int)
parser.add_argument("--rate", type=float)
parser.add_argument("--decay", type=float)
parser.add_argument("--folder", type=Path)
options = parser.parse_args()

rng = np.random.default_rng(0)
x = rng.normal(size=(160, 60))
y = x @ rng.normal(size=60) + rng.normal(scale=4, size=160)

saved = options.folder / "model.npz"
weights, done = np.load(saved).values() if saved.exists() else (np.zeros(60), 0)
for step in range(int(done), options.steps):
    weights -= options.rate * (
        x[:80].T @ (x[:80] @ weights - y[:80]) / 80 + options.decay * weights
    )
    print(f"step {step + 1} rmse={np.sqrt(np.mean((x[80:] @ weights - y[80:]) ** 2))}")
np.savez(saved, weights, options.steps)
