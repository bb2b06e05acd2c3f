"""Hand a study to someone else: as an archive, or as a short text."""
