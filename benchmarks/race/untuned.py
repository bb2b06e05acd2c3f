"""LightGBM's defaults, with early stopping."""

import lightgbm

from benchmarks.race import fitting
from benchmarks.race.heat import Heat


def race(heat: Heat) -> None:
    heat.start()
    train, valid = heat.read("valid")
    train_set = lightgbm.Dataset(*train)
    watch = fitting.Watch(heat.deadline)
    params = {**fitting.fixed(heat, train[1]), "num_threads": heat.cores}
    valid_sets = [train_set.create_valid(*valid)]
    lightgbm.train(params, train_set, fitting.ROUNDS, valid_sets, callbacks=[watch])
    watch.offer(heat, params, train, valid)
