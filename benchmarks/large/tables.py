"""Made-up tables of any size, with a signal that more rows and larger trees both help to learn."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from scipy import sparse

FILE_ROWS, TEST_ROWS, TERMS = 500_000, 200_000, 60
CITIES = np.array([f"city {number}" for number in range(40)])


def _rows(count: int, columns: int, seed: int) -> pa.Table:
    """Floats, a fifth of the columns whole numbers, and one of text."""
    rng, law = np.random.default_rng(seed), np.random.default_rng(columns)
    x = rng.standard_normal((columns - 1, count), dtype=np.float32)
    x[::5] = np.round(3 * x[::5])
    city = rng.integers(len(CITIES), size=count)
    signal = law.normal(size=len(CITIES))[city] / 2
    for term in range(TERMS):
        a, b, c = (x[i] / x[i, :1000].std().round() for i in law.choice(min(len(x), 20), 3, False))
        shape = (
            np.sin(a + law.normal()) * b if term % 2 else (a > law.normal()) * (b > 0) * np.tanh(c)
        )
        signal += 2 * law.normal() / (1 + term) ** 0.5 * shape
    y = (signal + rng.logistic(size=count) > 0).astype(np.int8)
    return pa.table({f"x{i}": one for i, one in enumerate(x)} | {"city": CITIES[city], "y": y})


def long(root: Path, rows: int, columns: int) -> tuple[Path, Path]:
    """A Parquet folder, and a test file."""
    folder, test = root / f"{rows}x{columns}", root / f"test-{columns}.parquet"
    folder.mkdir(parents=True, exist_ok=True)
    for place, start in enumerate(range(0, rows, FILE_ROWS), 1):
        if not (path := folder / f"part-{place}.parquet").exists():
            table = _rows(min(FILE_ROWS, rows - start), columns, place)
            parquet.write_table(table, draft := root / "draft", 125_000, use_dictionary=["city"])
            draft.rename(path)
    if not test.exists():
        parquet.write_table(_rows(TEST_ROWS, columns, 0), test)
    return folder, test


def wide(root: Path, rows: int, columns: int, values: int, seed: int) -> Path:
    """LIBSVM. Half of a row's columns are drawn as words are, and half evenly."""
    from sklearn.datasets import dump_svmlight_file

    if not (path := root / f"{rows}x{columns}-{seed}.svm").exists():
        rng, weights = np.random.default_rng(seed), np.random.default_rng(0).normal(size=columns)
        common = (columns ** rng.random((rows, values // 2))).astype(int) - 1
        places = np.hstack([common, rng.integers(columns, size=(rows, values - values // 2))])
        cells = (
            rng.random(places.size).round(3) + 0.5,
            (np.repeat(np.arange(rows), values), places.ravel()),
        )
        x = sparse.csr_matrix(cells, (rows, columns))
        y = x @ (weights * (np.arange(columns) < 2000)) + rng.logistic(size=rows)
        root.mkdir(parents=True, exist_ok=True)
        dump_svmlight_file(x, y > np.median(y), str(path))
    return path
