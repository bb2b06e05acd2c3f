"""The service that decides which jobs run."""
