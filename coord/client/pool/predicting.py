"""Predict a folder of tables into a folder. The pool does it if they are large."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from coord.base import progress
from coord.client.pool import jobs
from coord.data.large import sources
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


def is_large(table: str) -> bool:
    with suppress(InputError):
        return sources.are_large(sources.listed(table, Path()) or [])
    return False


def predict(
    model: Model, home: Path, table: str, out: Path, written: Format, options: Config, pool: str
) -> int:
    """`home` is the model's folder. Returns the rows."""
    if not (found := sources.listed(table, Path())):
        raise InputError(
            f"--out: a folder takes the predictions of files, and {redacted(table)} is none."
        )
    check_name("--pool", pool)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"--out: {out} is not an empty folder. Name a new one.")
    found, sums = [one.stamped() for one in found], hashes.listed(home)
    # A preprocessor is code, which workers do not take from a client.
    is_spread = sums and not model.card.encoding.preprocessor and sources.are_large(found)
    with _whole_or_nothing(out) as folder:
        if is_spread:
            order = Predict(
                sources=found, model=[*sums, hashes.SUMS], written=written, options=options
            )
            settings = Settings(comment=f"predict {table}", resources=Resources(pool=pool))
            if not isinstance(answer := _on_the_pool(order, home, folder, settings), Refusal):
                return answer
            if not answer.may_fit_in_memory:
                raise InputError(answer.reason)
            log.warning("It is predicted here, because %s.", answer.reason)
        rows = 0
        with progress.step("Predicting") as step:
            for place, source in enumerate(found):
                step.share = place / len(found)
                with output(folder / bulk.name(place)) as sink:
                    rows += bulk.write(bulk.predictions(model, source, written, options), sink)
        return rows


@contextmanager
def _whole_or_nothing(out: Path) -> Iterator[Path]:
    partial = (out := out.resolve()).with_name(f".{out.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    try:
        yield partial
        partial.replace(out)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _on_the_pool(order: Predict, home: Path, out: Path, settings: Settings) -> int | Refusal:
    content = order.model_dump_json().encode() + (home / hashes.SUMS).read_bytes()
    plan = TablePlan.of("predict", hashes.whole(content))
    with Link() as link:
        for name in order.model:
            link.store.write(parts.key(plan.folder, f"model/{name}"), (home / name).read_bytes())
        if isinstance(answer := jobs.run(link, plan, settings, order), Refusal):
            jobs.remove(link, plan)
            return answer
        with progress.step("Fetching the predictions") as step:
            for place in range(len(order.sources)):
                step.share, name = place / len(order.sources), bulk.name(place)
                with (
                    link.store.open(parts.key(plan.folder, name)) as file,
                    output(out / name) as sink,
                ):
                    shutil.copyfileobj(file, sink, sources.COPIED_AT_ONCE)
        jobs.remove(link, plan)
    return answer
