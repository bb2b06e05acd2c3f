"""Redis and Celery: the journal, the queues and the workers' register."""

from coord.backend.connection import OUTAGE_SECONDS, Connection, Outage, patiently
from coord.backend.fleet import Amounts, Need, Roster, Worker
from coord.backend.journal import Attempt, Journal, Order, Replay
