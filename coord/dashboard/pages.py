"""The dashboard's pages, as HTML."""

from collections import Counter
from dataclasses import dataclass

from coord.backend import Replay
from coord.backend.job_logs import LogReader
from coord.client import Study, following, holdings
from coord.dashboard.watching import Watcher
from coord.errors import CoordError
from coord.outputs.reports import history, page, section, templates
from coord.outputs.reports.charts import over_time
from coord.state import views
from coord.state.jobs import AnyJobState

MOST_WORKERS, MOST_ERRORS, LOG_CHARACTERS = 100, 10, 4000


class Unknown(CoordError):
    """There is no such study."""


@dataclass(frozen=True)
class Failure:
    error: str
    jobs: list[AnyJobState]
    log: str  # The end of the first job's.


def fleet(watcher: Watcher, flower: str, search: str, number: int) -> str:
    link, active = watcher.link, watcher.active()
    pools, listing = holdings.pools(link, active), watcher.listing(search, number)
    now = link.connection.now()
    return templates.render(
        "fleet.html",
        __package__,
        flower=flower,
        has_coordinator=link.journal.has_leader(),
        pools=pools,
        quotas=link.roster.quotas(),
        workers=[worker for pool in pools for worker in pool.workers],
        most_workers=MOST_WORKERS,
        busy=Counter(job.worker for state in active for job in state.running()),
        search=search,
        listing=listing,
        studies=[views.summary(state, now) for state in listing.states],
    )


def study(watcher: Watcher, flower: str, signature: str) -> str:
    link, replay = watcher.link, _replay(watcher, signature)
    state = replay.state
    by_error = section.failures(state)
    return templates.render(
        "one_study.html",
        __package__,
        flower=flower,
        info=views.summary(state, link.connection.now()),
        waiting=following.waiting(link, state),
        chart=over_time.of_study(state, history.of(state)),
        members=views.members(state),
        errors=len(by_error),
        failures=[
            Failure(error, jobs, _log(watcher, replay, jobs[0]))
            for error, jobs in by_error[:MOST_ERRORS]
        ],
    )


def report(watcher: Watcher, signature: str) -> str:
    _replay(watcher, signature)
    return page.html([Study(signature, watcher.link).subject()])


def problem(flower: str, message: str) -> str:
    return templates.render("problem.html", __package__, flower=flower, message=message)


def _replay(watcher: Watcher, signature: str) -> Replay:
    if signature not in watcher.link.journal.names():
        raise Unknown(f"There is no study {signature}.")
    return watcher.replay(signature)


def _log(watcher: Watcher, replay: Replay, job: AnyJobState) -> str:
    try:
        pieces = LogReader(watcher.link.store, job=job.job.id).news(replay.state, replay.history)
    except CoordError as error:
        return str(error)
    return "".join(piece.text for piece in pieces)[-LOG_CHARACTERS:]
