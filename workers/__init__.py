"""The service that runs jobs."""
