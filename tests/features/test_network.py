import numpy as np
import pytest

from coord.storage import Matrix
from coord.training import descent, networks
from coord.training.backpropagation import Examples, Weights, differentiate, loss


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


ROWS, INPUTS, UNITS = 12, 3, 5
OUTPUTS = {"identity": 1, "sigmoid": 1, "softmax": 4}


def random_weights(outputs, rng):
    weights = Weights([INPUTS, UNITS, UNITS, outputs], np.float64)
    weights.flat[:] = rng.normal(0, 0.4, len(weights.flat))
    return weights


def random_examples(link, rng):
    truths = {
        "identity": rng.normal(size=(ROWS, 1)),
        "sigmoid": rng.integers(2, size=(ROWS, 1)),
        "softmax": np.eye(OUTPUTS[link])[rng.integers(OUTPUTS[link], size=ROWS)],
    }
    return Examples(rng.normal(size=(ROWS, INPUTS)), truths[link], 3 * rng.random((ROWS, 1)), link)


def finite_differences(function, weights, step=1e-6):
    gradient = weights.zeros_like()
    for place in range(len(weights.flat)):
        above, below = weights.copy(), weights.copy()
        above.flat[place] += step
        below.flat[place] -= step
        gradient.flat[place] = (function(above) - function(below)) / (2 * step)
    return gradient


@pytest.mark.parametrize("dropout", [0, 0.3])
@pytest.mark.parametrize("link", OUTPUTS)
def test_gradient_of_the_weighted_loss_agrees_with_finite_differences(link, dropout):
    rng = np.random.default_rng(0)
    weights, examples = random_weights(OUTPUTS[link], rng), random_examples(link, rng)
    masks = list((rng.random((2, ROWS, UNITS)) > dropout) / (1 - dropout)) if dropout else []
    gradient = weights.zeros_like()
    differentiate(weights, examples, masks, gradient)
    expected = finite_differences(lambda moved: loss(moved, examples, masks), weights)
    # Dropout's own scaling is left out, once for each mask between a layer and the output.
    for layer, wanted, masks_above in zip(gradient.layers, expected.layers, (2, 1, 0), strict=True):
        assert np.abs(wanted[:-1]).max() > 0.1 and np.abs(wanted[-1]).max() > 0.1
        assert layer == pytest.approx(wanted * (1 - dropout) ** masks_above, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize(
    ("link", "truth", "expected"),
    [
        ("identity", [3], 2 * 3**2 / 2),
        ("sigmoid", [0], 2 * np.log(2)),
        ("softmax", [0, 1, 0, 0], 2 * np.log(4)),
    ],
)
def test_loss_of_a_network_of_zeros_is_known(link, truth, expected):
    examples = Examples(np.ones((1, INPUTS)), np.array([truth]), np.array([[2.0]]), link)
    assert loss(Weights([INPUTS, UNITS, UNITS, len(truth)]), examples) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("take_step", "penalty"),
    [
        (descent.decay, lambda weights: descent.DECAY / 2 * np.square(weights.flat).sum()),
        (descent.sparsify, lambda weights: descent.SPARSITY * np.abs(weights.layers[0][:-1]).sum()),
    ],
)
def test_penalty_takes_a_step_down_its_gradient(take_step, penalty):
    weights, rate = random_weights(1, np.random.default_rng(0)), 0.01
    moved = weights.copy()
    take_step(moved, rate)
    expected = finite_differences(penalty, weights).flat
    assert (weights.flat - moved.flat) / rate == pytest.approx(expected, abs=1e-7)


def test_l1_penalty_takes_no_weight_past_zero():
    weights = random_weights(1, np.random.default_rng(0))
    descent.sparsify(weights, 1000)
    assert not weights.layers[0][:-1].any() and weights.layers[0][-1].all()
