"""The program that command.json tunes. It goes on from the model in its folder."""

import argparse
import json
import random
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int)
parser.add_argument("--rate", type=float)
parser.add_argument("--decay", type=float)
parser.add_argument("--folder", type=Path)
options = parser.parse_args()


def dot(a, b):
    return sum(p * q for p, q in zip(a, b, strict=True))


rng = random.Random(0)
truth = [rng.gauss(0, 1) for _ in range(20)]
rows = [[rng.gauss(0, 1) for _ in truth] for _ in range(60)]
labels = [dot(row, truth) + rng.gauss(0, 3) for row in rows]

saved = options.folder / "model.json"
weights, done = json.loads(saved.read_text()) if saved.exists() else ([0] * len(truth), 0)
for step in range(done, options.steps):
    errors = [dot(row, weights) - label for row, label in zip(rows, labels, strict=True)]
    print(f"step {step + 1} rmse={(dot(errors[30:], errors[30:]) / 30) ** 0.5}")
    for index, column in enumerate(zip(*rows[:30], strict=True)):
        slope = dot(column, errors[:30]) / 30 + options.decay * weights[index]
        weights[index] -= options.rate * slope
saved.write_text(json.dumps([weights, options.steps]))
