"""Names that some callers still import from here."""

from coord.boosters.dimensions import ONE_HOT as ONE_HOT
from coord.boosters.dimensions import RATE as RATE
from coord.boosters.shapes import Shape as Shape
