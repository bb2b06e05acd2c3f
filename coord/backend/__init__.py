"""Redis and Celery: the journal, the queues and the workers' register."""
