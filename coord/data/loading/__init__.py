"""The way from a study's tables to a `Dataset`.

`pipeline.load` takes every decision. It asks a `Source` for what it needs to know of the rows, and
has it encode them. There is a source for tables in memory, for sparse ones and, in `data.large`,
for large ones.
"""
