"""Change the units of a saved LightGBM model."""

import re

from coord.boosters.lightgbm.models import LAST_LINE, LOG_LABELS

_TREE = re.compile(rb"^Tree=\d+\n.*?\n\n\n", re.MULTILINE | re.DOTALL)
_SCORES = re.compile(rb"^(leaf_value|internal_value|leaf_const|leaf_coeff)=(.*)$", re.MULTILINE)


def rescaled(content: bytes, factor: float, shift: float) -> bytes:
    is_forest = b"\naverage_output\n" in content
    tree_sizes: list[int] = []

    def convert(tree: re.Match[bytes]) -> bytes:
        text = tree[0]
        # The shift goes into the first tree, as LightGBM's own mean does. A forest is a mean of
        # its trees, so there it goes into each.
        if is_forest or not tree_sizes:
            text = _rescaled_tree(text, factor, shift)
        elif factor != 1:
            text = _rescaled_tree(text, factor, 0)
        tree_sizes.append(len(text))
        return text

    content = _TREE.sub(convert, content)
    index = b"\ntree_sizes=" + b" ".join(b"%d" % size for size in tree_sizes)
    return re.sub(rb"\ntree_sizes=.*", index, content, count=1)


def _rescaled_tree(text: bytes, factor: float, shift: float) -> bytes:
    def convert(line: re.Match[bytes]) -> bytes:
        name, numbers = line.groups()
        added = 0 if name == b"leaf_coeff" else shift  # A slope is only multiplied.
        converted = re.sub(rb"\S+", lambda old: b"%r" % (float(old[0]) * factor + added), numbers)
        return name + b"=" + converted

    return _SCORES.sub(convert, text)


def with_log_labels(content: bytes, is_on: bool) -> bytes:
    body, last_line, rest = content.rpartition(LAST_LINE)
    mark = LOG_LABELS if is_on else b""
    return body.removesuffix(LOG_LABELS) + mark + last_line + rest
