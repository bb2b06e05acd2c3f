import io

import pyarrow as pa

from coord.cli.commands import predict


def test_csv_keeps_formulas_as_text_and_numbers_as_they_are():
    batch = pa.table({"prediction": ["=1+1", "@a", "-1", "+", "b"], "p": [-0.5] * 5})
    predict._write_csv(iter([batch]), sink := io.BytesIO())
    rows = sink.getvalue().decode().splitlines()[1:]
    assert rows == ["'=1+1,-0.5", "'@a,-0.5", "-1,-0.5", "+,-0.5", "b,-0.5"]
