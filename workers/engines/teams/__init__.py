"""Several Ray actors that train one job, each on its share of the rows."""
