"""Read a member's generated features, which another release may have stored."""

from coord.portable.features.expansion import FORMAT, Expansion, read_arrays
from coord.schema import require_format


def load(content: bytes) -> Expansion:
    """Undo `Expansion.save`. CoordError if the file's format is newer than this release's."""
    arrays = read_arrays(content)
    require_format(int(arrays["format"]), FORMAT, "A member's features")
    return Expansion.from_arrays(arrays)
