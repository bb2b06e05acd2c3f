"""The service that decides which jobs run."""

import coord  # It finds this package's moved modules.
