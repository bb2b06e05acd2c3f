"""The one fix that stock HpBandSter needs to run on today's libraries."""

import json
from typing import Any


def give_plain_values(optimizer: Any) -> None:
    """Its budgets and values are NumPy's scalars. Pyro garbles those, and the job vanishes."""
    submit = optimizer.dispatcher.submit_job

    def plain(job_id: Any, **arguments: Any) -> None:
        submit(job_id, **json.loads(json.dumps(arguments, default=lambda value: value.item())))

    optimizer.dispatcher.submit_job = plain
