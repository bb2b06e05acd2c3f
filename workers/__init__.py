"""The service that runs jobs."""

import coord  # It finds this package's moved modules.
