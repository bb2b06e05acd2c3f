"""What `coord run` hands to the process that trains its one job."""

from pydantic import SerializeAsAny

from coord.schema.jobs import TrialJob
from coord.schema.plan import Plan, Settings
from coord.schema.record import Record


class Order(Record):
    plan: SerializeAsAny[Plan]
    settings: Settings
    job: TrialJob
    store: str
    debugger: bool
