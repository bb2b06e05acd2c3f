import numpy as np
import pytest

from coord.storage import Matrix
from coord.training import networks


def table(rows, seed):
    """Two numbers, a category, and a column of noise."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 4))
    x[:, 2] = rng.integers(3, size=rows)
    return x, 3 * x[:, 0] * x[:, 1] + (x[:, 2] == 1)


def fitted(x, y, weight=None, classes=0):
    return networks.fit(Matrix(x, y, weight), list(range(x.shape[1])), [2], classes)


@pytest.fixture(scope="module")
def network():
    x, y = table(2000, 0)
    return fitted(x, 1e9 + 50 * y)


def test_it_learns_a_product_that_no_linear_model_can(network):
    x, y = table(500, 1)
    assert np.sqrt(np.mean((network.apply(x) - 1e9 - 50 * y) ** 2)) < 0.15 * 50 * y.std()


def test_value_beyond_trains_range_gives_what_its_end_does(network):
    far, near = (np.array([[end, -end, 1, 0]]) for end in (1e30, 1.0))
    assert network.apply(far) == pytest.approx(network.apply(near), abs=1e-6)


def test_terms_add_up_and_give_noise_almost_nothing(network):
    x, _ = table(200, 1)
    x[:20, 0] = np.nan
    terms = network.terms(x)[:, 0]
    assert terms.sum(axis=1) == pytest.approx(network.apply(x), abs=1e-4)
    assert np.ptp(terms[:, -1]) == 0
    assert np.abs(terms[:, 3]).mean() < 0.1 * np.abs(terms[:, :3]).mean()


@pytest.mark.parametrize("classes", [2, 3])
def test_rows_with_no_weight_teach_it_nothing(classes):
    x, y = table(1500, 0)
    truth, is_wrong = np.digitize(y, [0.3, 1][: classes - 1]), np.arange(1500) % 5 < 3
    model = fitted(x, np.where(is_wrong, 0.0, truth), 1.0 - is_wrong, classes)
    scores = model.apply(x)
    assert np.mean((scores > 0 if classes == 2 else scores.argmax(axis=1)) == truth) > 0.8


@pytest.mark.parametrize("rows", [1, 2, 9])
def test_few_rows_and_columns_that_never_vary_give_the_mean(rows):
    x = np.tile([5.0, np.nan, np.nan], (rows, 1))
    assert fitted(x, np.full(rows, 7.0)).apply(x) == pytest.approx(7)
