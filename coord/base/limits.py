"""How large an input may be. Each is far above real use; docs/data.md lists them."""

STUDY_BYTES = 8 << 20  # A study, space, grid or suite file.
NESTING = 32
VALUES = 500_000  # In such a file, counting each use of a YAML alias.
DIMENSIONS = 1000
CLASSES = 1000
BUDGET_RATIO = 100_000  # max_budget over min_budget: 29 rungs at the smallest eta.
FOLDS = 50
COLUMNS = 50_000
LINE_BYTES = 64 << 20
GRID_STUDIES = 1000
ARCHIVE_BYTES = 20 << 30  # Unpacked.
ARCHIVE_FILES = 200_000
JOURNAL_BYTES = 512 << 20  # In an archive.
LOG_BYTES = 16 << 20  # Of one attempt's output.
