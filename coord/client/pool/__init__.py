"""The earlier names of `client.loading` and `client.table_jobs`, until nothing imports them."""

from coord.client import loading, table_jobs

encoding = loading
jobs = table_jobs
