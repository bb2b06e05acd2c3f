"""All that predicts: the encoding of plain values, generated features and the `Ensemble`.

It needs only NumPy and imports nothing else of coord's, so a package holds it unchanged.
"""
