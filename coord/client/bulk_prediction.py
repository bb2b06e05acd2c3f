"""Predict a folder of tables into a folder. The pool does it if they are large."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from coord.base import environment, progress
from coord.client import table_jobs
from coord.data.large import sizing, sources
from coord.data.large.orders import Predict, Refusal
from coord.errors import InputError, redacted
from coord.local.link import Link
from coord.model import Model
from coord.schema import Config, Settings
from coord.schema.plan import TablePlan
from coord.schema.spec import Format, Resources, check_name
from coord.shipping import bulk
from coord.storage import hashes, parts
from coord.storage.store import output

log = logging.getLogger(__name__)


def needs_the_pool(table: str) -> bool:
    """Say whether a table is worth spreading over the workers."""
    with suppress(InputError):
        return sizing.are_large(sources.listed(table, Path()) or [])
    return False


def predict(
    model: Model, home: Path, table: str, out: Path, written: Format, options: Config, pool: str
) -> int:
    """Write a file in `out` for each of the table's, and return the rows.

    `home` is the model's folder, and `options` are for `Model.predict_batches`.
    """
    files = sources.listed(table, Path())
    if not files:
        raise InputError(
            f"--out: a folder takes the predictions of files, and {redacted(table)} is none."
        )
    check_name("--pool", pool)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} is not an empty folder. Name a new one.")
    files = [file.stamped() for file in files]
    model_files = hashes.listed(home)
    order = Predict(
        sources=files, model=[*model_files, hashes.SUMS], written=written, options=options
    )
    # A preprocessor is code, which workers do not take from a client.
    can_send_model = bool(model_files) and not model.card.encoding.preprocessor
    with _whole_or_nothing(out) as folder:
        if can_send_model and sizing.are_large(files):
            settings = Settings(
                comment=f"predict {table}", resources=Resources(pool=pool), user=environment.user()
            )
            answer = _predict_on_the_pool(order, home, folder, settings)
            if not isinstance(answer, Refusal):
                return answer
            if not answer.may_fit_in_memory:
                raise InputError(answer.reason)
            log.warning("It is predicted here, because %s.", answer.reason)
        return _predict_here(order, model, folder)


@contextmanager
def _whole_or_nothing(out: Path) -> Iterator[Path]:
    """Give a folder that takes the place of `out` only if all of it is written."""
    out = out.resolve()
    partial = out.with_name(f".{out.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        yield partial
        partial.replace(out)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _predict_here(order: Predict, model: Model, out: Path) -> int:
    rows = 0
    with progress.step("Predicting") as step:
        for place in range(len(order.sources)):
            step.share = place / len(order.sources)
            with output(out / bulk.file_name(place)) as sink:
                rows += bulk.predict_file(model, order, place, sink)
    return rows


def _predict_on_the_pool(
    order: Predict, home: Path, out: Path, settings: Settings
) -> int | Refusal:
    identity = order.model_dump_json().encode() + (home / hashes.SUMS).read_bytes()
    plan = TablePlan.of("predict", hashes.whole(identity))
    with Link() as link:
        for name in order.model:
            link.store.write(bulk.model_key(plan.folder, name), (home / name).read_bytes())
        answer = table_jobs.run(link, plan, settings, order)
        if not isinstance(answer, Refusal):
            _fetch(link, plan, len(order.sources), out)
        table_jobs.remove(link, plan)
    return answer


def _fetch(link: Link, plan: TablePlan, files: int, out: Path) -> None:
    with progress.step("Fetching the predictions") as step:
        for place in range(files):
            step.share = place / files
            name = bulk.file_name(place)
            with link.store.open(parts.key(plan.folder, name)) as file, output(out / name) as sink:
                shutil.copyfileobj(file, sink, sources.COPIED_AT_ONCE)
