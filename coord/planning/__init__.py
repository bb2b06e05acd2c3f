"""From a study as written to a plan. No process starts here."""
