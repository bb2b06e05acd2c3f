"""Bin rows, start a fit and load a model, for any kind, any units and any number of folds."""

from dataclasses import dataclass
from typing import Any

from coord.boosters import folds
from coord.boosters.converting import Converter
from coord.boosters.folders import kind, module, part
from coord.boosters.protocol import Batched, Fit, Fitted, Model
from coord.boosters.scaling import Scaling
from coord.errors import InputError
from coord.schema import DEFAULT_BOOSTER, BoosterName, Config, DataPlan, Training
from coord.schema.recipes import Wanted
from coord.storage import Matrix
from coord.storage.parts import Batches

ROW_BYTES = 32  # Its label and weight, and its place among a tree's leaves.
OUTPUT_BYTES = 20  # Its score, gradient and Hessian for one class.


@dataclass(frozen=True)
class _Converted:
    """Binned rows whose labels are not in the user's units."""

    binned: Any
    converter: Converter


def scaling_of(name: BoosterName, training: Training, params: Config) -> Scaling:
    """Return the units in which a kind with these parameters gets the study's rows."""
    return Scaling.of(kind(name), params, training)


def check_binnable(name: BoosterName, data: DataPlan) -> None:
    """Raise InputError if the kind cannot bin rows in the form in which this table is kept."""
    if data.stored_values and not kind(name).takes_sparse:
        raise InputError(f"model: {name} takes no sparse table here. Use {DEFAULT_BOOSTER}.")
    if data.parts and not kind(name).takes_batches:
        raise InputError(
            f"model: {name} takes only a table that fits in memory. Use {DEFAULT_BOOSTER}, or a "
            "sample of the rows."
        )


def bin(
    name: BoosterName, training: Training, params: Config, sets: list[Matrix], threads: int
) -> Any:
    """Return train and then the validation sets, in the form that `start` takes."""
    scaling = scaling_of(name, training, params)
    scaled = [scaling.rows(rows) for rows in sets]
    binned = module(name).bin(training, params, scaled, threads)
    return _with_converter(name, binned, scaling, sets)


def bin_batches(
    name: BoosterName,
    training: Training,
    params: Config,
    train: Batches,
    valid: list[Matrix],
    threads: int,
    spill: str | None = None,
) -> Any:
    """Do as `bin`, batch by batch. With `spill`, files may go in that folder to save memory."""
    batched: Batched = part(name, "batches")
    scaling = scaling_of(name, training, params)
    scaled_valid = [scaling.rows(rows) for rows in valid]
    scaled_train = train.changed(scaling.rows)
    binned = batched.bin(training, params, scaled_train, scaled_valid, threads, spill)
    return _with_converter(name, binned, scaling, [train.sample, *valid])


def _with_converter(name: BoosterName, binned: Any, scaling: Scaling, sets: list[Matrix]) -> Any:
    if not scaling.moves_labels:
        return binned
    margins = [rows.margin for rows in sets]
    return _Converted(binned, Converter(part(name, "rescaling"), scaling, margins))


def row_bytes(training: Training, config: Config, is_tight: bool) -> float:
    """Return the memory that a row of a large table takes, in a job of that configuration."""
    data, memory = training.data, kind(training.choose(config)[0]).memory
    per_cell = memory.per_tight_cell if is_tight else memory.per_batched_cell
    features = data.features + Wanted.of(config).most_columns(data.features, data.classes)
    return per_cell * features + ROW_BYTES + OUTPUT_BYTES * data.outputs


def start(
    name: BoosterName, params: Config, binned: list[Any], model: Model, threads: int, seed: int
) -> Fit:
    """Begin to train, from `model` if there is one. `binned` has an entry for each fold."""
    trainer = module(name)
    origins: list[Model] = [*folds.contents(model)] if model else [None] * len(binned)
    fits = []
    for rows, origin in zip(binned, origins, strict=True):
        if isinstance(rows, _Converted):
            fit = trainer.start(params, rows.binned, rows.converter.origin(origin), threads, seed)
            fits.append(rows.converter.fit(fit))
        else:
            fits.append(trainer.start(params, rows, origin, threads, seed))
    return folds.together(fits)


def load(name: BoosterName, checkpoint: bytes, threads: int = 0) -> Fitted:
    """Read a saved model, or the models of all folds as one."""
    members = [module(name).load(content, threads) for content in folds.contents(checkpoint)]
    return members[0] if len(members) == 1 else folds.Folded(members)
