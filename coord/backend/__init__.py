"""Redis and Celery: the journal, the queues and the workers' register."""

from coord.backend.connection import OUTAGE_SECONDS, Connection, Outage, patiently
from coord.backend.journal import Attempt, Journal, Order, Replay
from coord.backend.need import Need
from coord.backend.roster import Roster, Worker
