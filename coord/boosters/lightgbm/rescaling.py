"""Change the units of a saved LightGBM model."""

import re

_TREE = re.compile(rb"^Tree=\d+\n.*?\n\n\n", re.MULTILINE | re.DOTALL)
_SCORES = re.compile(rb"^(leaf_value|internal_value|leaf_const|leaf_coeff)=(.*)$", re.MULTILINE)


def rescaled(content: bytes, factor: float, shift: float) -> bytes:
    """The shift goes into the first tree, as LightGBM's own mean does. In a forest, into each."""
    is_forest, sizes = b"\naverage_output\n" in content, list[int]()

    def scores(line: re.Match[bytes]) -> bytes:
        added = shift if line[1] != b"leaf_coeff" and (is_forest or not sizes) else 0
        return (
            line[1]
            + b"="
            + re.sub(rb"\S+", lambda n: b"%r" % (float(n[0]) * factor + added), line[2])
        )

    def tree(match: re.Match[bytes]) -> bytes:
        text = _SCORES.sub(scores, match[0]) if factor != 1 or is_forest or not sizes else match[0]
        sizes.append(len(text))
        return text

    content = _TREE.sub(tree, content)
    index = b"\ntree_sizes=" + b" ".join(b"%d" % size for size in sizes)
    return re.sub(rb"\ntree_sizes=.*", index, content, count=1)
