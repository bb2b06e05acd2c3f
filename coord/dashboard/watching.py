"""Keep up with the studies that the dashboard shows, without replaying them for every page."""

from collections import OrderedDict
from dataclasses import dataclass

from coord.backend import Replay
from coord.local.link import Link
from coord.state import StudyState

PAGE_STUDIES = 50
KEPT_STUDIES = 4 * PAGE_STUDIES  # Besides the active ones.


@dataclass(frozen=True)
class Listing:
    """One page of the studies that match a search."""

    states: list[StudyState]
    matches: int
    page: int
    pages: int


class Watcher:
    def __init__(self, link: Link) -> None:
        self.link = link
        self._replays: OrderedDict[str, Replay] = OrderedDict()  # The last used comes last.

    def replay(self, signature: str) -> Replay:
        replay = self._replays.setdefault(signature, Replay(signature))
        self._replays.move_to_end(signature)
        replay.catch_up(self.link.journal)
        return replay

    def active(self) -> list[StudyState]:
        states = [self.replay(signature).state for signature in self.link.journal.active()]
        return [state for state in states if state.exists]

    def listing(self, search: str, page: int) -> Listing:
        """List the active studies first, and the others from the last submitted."""
        names, active = self.link.journal.names(), self.link.journal.active()
        wanted = search.casefold()
        found = [one for one in reversed(names) if wanted in f"{one} {names[one]}".casefold()]
        found.sort(key=lambda signature: signature not in active)
        pages = max(1, -(-len(found) // PAGE_STUDIES))
        page = min(max(1, page), pages)
        shown = found[(page - 1) * PAGE_STUDIES : page * PAGE_STUDIES]
        states = [self.replay(signature).state for signature in shown]
        while len(self._replays) > len(active) + KEPT_STUDIES:
            self._replays.popitem(last=False)
        return Listing([state for state in states if state.exists], len(found), page, pages)
