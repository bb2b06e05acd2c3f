"""A table's job, run in this process in place of the pool."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

from coord.client import loading, table_jobs
from coord.data.large.orders import Refusal
from coord.storage import Store, parts
from workers.assignment import Assignment
from workers.engines import table


@contextmanager
def pool(folder, cells, spread=map):
    """Within it, a table of over that many cells is large."""
    store = Store(str(folder))

    def run(link, plan, settings, order):
        order.write(store, plan.folder)
        report = table.run(Assignment("", plan, None, 1, store.name), spread)
        is_refused = store.exists(Refusal.key(plan.folder))
        return Refusal.read(store, plan.folder) if is_refused else int(report.result.value)

    link = mock.MagicMock(**{"return_value.__enter__.return_value": SimpleNamespace(store=store)})
    with (
        mock.patch.dict("os.environ", COORD_LARGE_CELLS=str(cells)),
        mock.patch.multiple(
            table_jobs, run=run, remove=lambda _, p: store.remove(parts.root(p.folder))
        ),
        mock.patch.object(loading, "Link", link),
    ):
        yield store
