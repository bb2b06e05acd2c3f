"""A member's network."""

from coord.portable.features.network import ROWS_AT_ONCE, Network  # noqa: F401
