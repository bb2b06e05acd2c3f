"""Gather a large table for a network. Each step must mix all batches, so they are joined."""

from dataclasses import replace

import numpy as np

from coord.boosters.mlp.examples import Examples
from coord.schema import Config, Training
from coord.storage import Matrix
from coord.storage.matrix import stacked
from coord.storage.parts import Batches


def bin(
    training: Training,
    params: Config,
    train: Batches,
    valid: list[Matrix],
    threads: int,
    spill: str | None,
) -> Examples:
    of_sample = Examples.of(training, params, [train.sample, *valid])
    origins = np.zeros(training.data.features)
    origins[of_sample.inputs.numbers] = of_sample.inputs.centres
    x = np.empty((sum(train.sizes), len(origins)), np.float32)
    labels, end = [], 0
    for rows in train:
        with np.errstate(over="ignore"):
            x[end : end + len(rows.y)] = rows.x - origins
        end += len(rows.y)
        labels.append(rows.labels())
    return replace(of_sample, train=replace(stacked(labels), x=x), origins=origins)
