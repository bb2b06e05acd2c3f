"""Renew a running attempt's lease, and outlast a Redis that is out of reach."""

import time

from coord.backend import Attempt, Journal, Order, Outage


class Heartbeat:
    """Renews one attempt's lease.

    If the lease was lost only because this worker was cut off, it has that death taken back.
    """

    def __init__(self, journal: Journal, attempt: Attempt, lease: float) -> None:
        self.attempt = attempt
        self._journal = journal
        self._lease = lease
        self._was_cut_off = False

    def beat(self) -> Order:
        """Renew the lease, and return the job's order. Without Redis, the job trains on."""
        began = time.monotonic()
        try:
            order = self._journal.beat(self.attempt)
            if time.monotonic() - began > self._lease / 2:
                self._was_cut_off = True
            if order == "lost" and self._was_cut_off:
                self._journal.excuse(self.attempt)
        except Outage:
            self._was_cut_off = True
            return "run"
        self._was_cut_off = False
        return order
