"""The forms that a table may come in. `coord.data.tables` is the way in.

A table passes three stages:

1. `files` finds its files, and `formats` reads their cells just as they are written. `frames`,
   `named_sets` and `sparse` do so for the sources that are no dense file.
2. `border` gives its columns plain types and the study's names.
3. `spelling` finds how its numbers and dates are written, and `respelling` converts them.

A `Request` goes along through all three.
"""
