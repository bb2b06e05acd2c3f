"""The base of each part of a study file, and the types of value that several parts have."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from coord.schema import clauses
from coord.schema.record import Record

Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Positive = Annotated[float, Field(gt=0)]
Text = Annotated[str, Field(min_length=1)]
CheckedClause = Annotated[clauses.Clause, AfterValidator(clauses.well_formed)]


class Section(Record):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
