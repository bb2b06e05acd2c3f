"""Large tables. The made-up ones have a signal that more rows and larger trees help to learn."""

from pathlib import Path

import numpy as np
import pandas
import pyarrow as pa
from pyarrow import parquet
from scipy import sparse

FILE_ROWS = 500_000
GROUP_ROWS = 125_000
TEST_ROWS = 200_000
LATE_MINUTES = 15
TERMS = 60
USEFUL_COLUMNS = 20
USEFUL_SPARSE_COLUMNS = 2000
CITIES = np.array([f"city {number}" for number in range(40)])


def _rows(count: int, columns: int, seed: int) -> pa.Table:
    """Return rows of floats, with whole numbers in a fifth of the columns, and text in one."""
    rng = np.random.default_rng(seed)
    law = np.random.default_rng(columns)  # The same for every file of a table.
    x = rng.standard_normal((columns - 1, count), dtype=np.float32)
    x[::5] = np.round(3 * x[::5])
    city = rng.integers(len(CITIES), size=count)
    signal = law.normal(size=len(CITIES))[city] / 2
    for term in range(TERMS):
        chosen = law.choice(min(len(x), USEFUL_COLUMNS), 3, replace=False)
        a, b, c = (x[column] / x[column, :1000].std().round() for column in chosen)
        if term % 2:
            shape = np.sin(a + law.normal()) * b
        else:
            shape = np.where((a > law.normal()) & (b > 0), np.tanh(c), 0)
        signal += 2 * law.normal() / (1 + term) ** 0.5 * shape
    y = (signal + rng.logistic(size=count) > 0).astype(np.int8)
    numbers = {f"x{place}": column for place, column in enumerate(x)}
    return pa.table(numbers | {"city": CITIES[city], "y": y})


def long(root: Path, rows: int, columns: int) -> tuple[Path, Path]:
    """Return a folder of Parquet files to train on, and a test file. Each is written once."""
    folder = root / f"{rows}x{columns}"
    folder.mkdir(parents=True, exist_ok=True)
    draft = root / "draft"
    for place, start in enumerate(range(0, rows, FILE_ROWS), 1):
        path = folder / f"part-{place}.parquet"
        if not path.exists():
            table = _rows(min(FILE_ROWS, rows - start), columns, place)
            parquet.write_table(table, draft, GROUP_ROWS, use_dictionary=["city"])
            draft.rename(path)
    test = root / f"test-{columns}.parquet"
    if not test.exists():
        parquet.write_table(_rows(TEST_ROWS, columns, 0), test)
    return folder, test


def flights(root: Path, source: Path) -> tuple[Path, Path]:
    """Return a random split of real flights. The label says whether one's `delay` made it late."""
    train, test = (root / f"{source.stem}-{part}.parquet" for part in ("train", "test"))
    if not test.exists():
        table = pandas.read_parquet(source).sample(frac=1, random_state=0)
        table["y"] = (table.pop("delay") > LATE_MINUTES).astype(np.int8)
        table[TEST_ROWS:].to_parquet(train, index=False)
        table[:TEST_ROWS].to_parquet(test, index=False)
    return train, test


def wide(root: Path, rows: int, columns: int, values: int, seed: int) -> Path:
    """Return a LIBSVM file. Half of a row's columns are drawn as words are, and half evenly."""
    from sklearn.datasets import dump_svmlight_file

    path = root / f"{rows}x{columns}-{seed}.svm"
    if path.exists():
        return path
    rng = np.random.default_rng(seed)
    common = (columns ** rng.random((rows, values // 2))).astype(int) - 1
    rare = rng.integers(columns, size=(rows, values - values // 2))
    cell_columns = np.hstack([common, rare]).ravel()
    cell_rows = np.repeat(np.arange(rows), values)
    cells = rng.random(len(cell_rows)).round(3) + 0.5
    x = sparse.csr_matrix((cells, (cell_rows, cell_columns)), (rows, columns))
    weights = np.random.default_rng(0).normal(size=columns)
    weights[USEFUL_SPARSE_COLUMNS:] = 0
    y = x @ weights + rng.logistic(size=rows)
    root.mkdir(parents=True, exist_ok=True)
    dump_svmlight_file(x, y > np.median(y), str(path))
    return path
