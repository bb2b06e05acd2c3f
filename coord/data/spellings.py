"""Make one category of the spellings that differ only in case, Unicode form or spaces."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from coord.errors import quoted
from coord.portable import categories
from coord.schema import Note

Matching = Literal["any case", "same case"]

FEWEST_SCRAMBLED = 3
SCRAMBLED_SHARE = 0.1
MOST_LETTERS = 12  # More single letters are an alphabet, and not initials such as M and F.
_CAPITAL_INSIDE = re.compile(r"[a-z][\d_-]*[A-Z]")
_SYLLABLE = re.compile(r"[a-z]{3}|\s")
_GENOTYPE = re.compile(r"(?i)(([a-z])\2)+")


@dataclass(frozen=True)
class Merged:
    names: list[str]  # One for each category.
    matching: Matching
    twins: tuple[str, str] | None  # A spelling that was merged, and the name of its category.

    def note(self, column: str) -> Note | None:
        if not self.twins:
            return None
        other, name = map(quoted, self.twins)
        return Note(
            f"In {quoted(column)}, spellings like {other} and {name} are one. "
            "data.keep keeps them apart."
        )


def merged(spellings: list[str], counts: Mapping[str, float] | None = None) -> Merged:
    """Return the categories of a column's sorted spellings. Each keeps its commonest one."""
    matching: Matching = "same case" if is_case_sensitive(spellings) else "any case"
    key = categories.folded if matching == "any case" else categories.tidied
    if len(set(map(key, spellings))) == len(spellings):
        return Merged(spellings, matching, None)
    rows = counts or {}
    best_first = sorted(spellings, key=lambda text: (-rows.get(text, 0), _oddity(text)))
    names: dict[str, str] = {}
    twins = None
    for spelling in best_first:
        name = names.setdefault(key(spelling), spelling)
        if name != spelling and not twins:
            twins = spelling, name
    # By key, so that "Yes" still comes after "no", and is the positive class.
    return Merged([name for _, name in sorted(names.items())], matching, twins)


def _oddity(spelling: str) -> tuple[bool, bool, int]:
    """Return a key that sorts tidy spellings first, then those not in capitals, then short ones."""
    return categories.tidied(spelling) != spelling, spelling.isupper(), len(spelling)


def is_case_sensitive(spellings: Collection[str]) -> bool:
    """Say whether they are codes in which case counts: base-62 IDs, an alphabet or genotypes."""
    if all(len(text) == 1 for text in spellings):
        return len({text.casefold() for text in spellings}) > MOST_LETTERS
    if all(map(_GENOTYPE.fullmatch, spellings)):
        return True
    scrambled = [
        text for text in spellings if _CAPITAL_INSIDE.search(text) and not _SYLLABLE.search(text)
    ]
    # One or two may be names, as eBay and iOS are.
    is_no_name = any(len(text) <= 2 or not text.isalpha() for text in scrambled)
    is_enough = is_no_name or len(scrambled) >= FEWEST_SCRAMBLED
    return is_enough and len(scrambled) >= SCRAMBLED_SHARE * len(spellings)
