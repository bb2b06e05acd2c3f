import json
import warnings
from collections import Counter

import ConfigSpace as cs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coord.client import resolve
from coord.errors import InputError
from coord.sampling import grid
from coord.sampling.space import Space
from coord.schema.spec import Dimension
from tests.support import obedience, problems, shared_tables

FILES = shared_tables.DEFAULT.parent / "files/spaces"
real = pytest.mark.skipif(not FILES.exists(), reason="../shared/files is not here")
COUNTS = {
    "rbv2_xgboost.json": (17, 8, 0),
    "iaml_xgboost.json": (15, 8, 0),
    "examples.pcs": (11, 3, 0),
    "paramnet_2017_06_22.pcs": (31, 24, 0),
    "mini_autosklearn_original.pcs": (11, 9, 1),
    "spear-params-mixed.pcs": (26, 9, 0),
    "hyperparams.json": (1, 0, 0),
    "search_space.json": (67, 0, 0),
}
UNIT = {"type": "float", "low": 0, "high": 1}


def plan(space, **search):
    return resolve({"trial": {"function": "a:b"}, "space": space, "search": search}).plan


def drawn(space, algorithm="random", trials=60, **search):
    keys = {"search": {"algorithm": algorithm, **search}, "stop": {"trials": trials}}
    jobs = problems.solve(space, lambda config, _: len(str(config)), **keys)
    return [job.job.config for job in jobs if not job.job.parent]


@real
@pytest.mark.parametrize("name", COUNTS)
def test_real_file_loads_whole_and_is_obeyed(name):
    found = plan(str(FILES / name))
    conditions = sum(bool(dim.when) or dim.when_any is not None for dim in found.space.values())
    assert (len(found.space), conditions, len(found.forbid)) == COUNTS[name]
    check = obedience.judge(FILES / name)
    for algorithm, count in ("bohb", 80), ("grid", 20), ("gp", 18):
        for config in obedience.suggestions(FILES / name, algorithm, count):
            check(config)
    with pytest.raises((ValueError, KeyError)):
        check(dict.fromkeys(config, -7))


@real
def test_study_is_told_which_dimensions_are_no_parameters(tables):
    study = {"data": tables["binary"], "model": "xgboost", "space": FILES / "rbv2_xgboost.json"}
    with pytest.raises(InputError) as error:
        resolve(study)
    ignore = json.loads(str(error.value).partition('"search": ')[2].rstrip("."))
    assert set(ignore["ignore"]) == {
        "task_id",
        "trainsize",
        "repl",
        "nrounds",
        "num.impute.selected.cpo",
    }
    assert len(resolve(study | {"search": ignore}).plan.space) == 12


def rich_space():
    space = cs.ConfigurationSpace()
    kind = cs.Categorical("kind", ["a", "b", "c"], weights=[6, 1, 1])
    size = cs.OrdinalHyperparameter("size", ["s", "m", "l"])
    low, high = cs.Integer("low", (1, 9)), cs.Integer("high", (1, 9))
    rate, extra = cs.Float("rate", (1e-4, 1), log=True), cs.Float("extra", (0, 1))
    space.add([kind, size, low, high, rate, extra, cs.Constant("fixed", "x")])
    both = cs.AndConjunction(
        cs.GreaterThanCondition(extra, size, "s"), cs.LessThanCondition(extra, rate, 0.01)
    )
    space.add(cs.OrConjunction(both, cs.EqualsCondition(extra, kind, "c")))
    space.add(cs.NotEqualsCondition(rate, kind, "b"))
    space.add(cs.ForbiddenGreaterThanRelation(low, high))
    space.add(
        cs.ForbiddenAndConjunction(
            cs.ForbiddenEqualsClause(kind, "a"), cs.ForbiddenInClause(size, ["l"])
        )
    )
    return space


@pytest.mark.parametrize("algorithm", obedience.SEARCHING)
def test_every_algorithm_honours_all_that_configspace_can_say(tmp_path, algorithm):
    space = rich_space()
    space.to_yaml(tmp_path / "space.yaml")
    configs = drawn(str(tmp_path / "space.yaml"), algorithm, 25 if algorithm == "gp" else 70)
    for config in configs:
        cs.Configuration(space, config).check_valid_configuration()
    assert len({json.dumps(config, sort_keys=True) for config in configs}) == len(configs) >= 25


def test_json_yaml_and_the_resolved_space_share_a_signature(tmp_path):
    rich_space().to_json(tmp_path / "a.json")
    rich_space().to_yaml(tmp_path / "a.yml")
    first = plan(str(tmp_path / "a.json"))
    inline = {name: dim.model_dump(exclude_defaults=True) for name, dim in first.space.items()}
    assert first.signature() == plan(str(tmp_path / "a.yml")).signature()
    assert first.signature() == plan(inline, forbid=first.forbid).signature()


def test_weights_log_scales_and_steps_shape_the_draws():
    space = {
        "kind": {"type": "choice", "values": ["a", "b", "never"], "weights": [3, 1, 0]},
        "rate": {"type": "float", "low": 1e-6, "high": 1, "log": True},
        "tenth": {"type": "float", "low": 0.1, "high": 0.55, "step": 0.1},
        "even": {"type": "int", "low": 2, "high": 999, "step": 2, "log": True},
        "one": {"type": "constant", "value": [1]},
    }
    configs = drawn(space, trials=400)
    assert 270 < Counter(c["kind"] for c in configs)["a"] < 330
    assert {c["kind"] for c in configs} == {"a", "b"}
    assert 1e-4 < np.median([c["rate"] for c in configs]) < 1e-2
    assert {c["tenth"] for c in configs} == {0.1, 0.2, 0.3, 0.4, 0.5}
    assert all(c["even"] % 2 == 0 and c["one"] == [1] for c in configs)


@given(
    low=st.integers(-50, 50),
    count=st.integers(1, 40),
    step=st.sampled_from([1, 3, 0.1, 0.25]),
    at=st.floats(0, 1),
)
def test_every_value_survives_the_trip_through_a_vector(low, count, step, at):
    kind = "int" if isinstance(step, int) else "float"
    dimension = Dimension(type=kind, low=low, high=low + count * step, step=step)
    space = Space({"x": dimension})
    config = space.config(np.array([at]))
    assert dimension.allows(config["x"]) and space.config(space.vector(config)) == config
    assert len(list(grid.configs({"x": dimension}, [], None))) == count + 1


def test_grid_has_each_allowed_configuration_once():
    space = {
        "kind": {"type": "choice", "values": ["a", "b"]},
        "rate": {"type": "float", "low": 0.01, "high": 1, "log": True, "when": {"kind": ["a"]}},
        "n": {"type": "int", "low": 1, "high": 2},
    }
    configs = drawn(space, "grid", points=3, forbid=[{"kind": ["b"], "n": [2]}])
    expected = [{"kind": "a", "rate": rate, "n": n} for rate in (0.01, 0.1, 1.0) for n in (1, 2)]
    assert len(configs) == 7 and all(c in configs for c in [*expected, {"kind": "b", "n": 1}])


def test_discrete_space_is_used_up_to_its_least_likely_value():
    space = {"x": {"type": "choice", "values": [1, 2, 3], "weights": [1, 1, 1e-9]}}
    assert sorted(config["x"] for config in drawn(space)) == [1, 2, 3]


@pytest.mark.parametrize("algorithm", obedience.SEARCHING)
def test_start_comes_first_and_is_not_drawn_again(algorithm):
    space = {
        "x": {"type": "int", "low": 1, "high": 3},
        "y": {"type": "ordinal", "values": [2, 4, 8]},
    }
    configs = drawn(space, algorithm, start=[{"x": 3.0, "y": 8}, {"x": 1}], max_parallel=1)
    assert configs[:2] == [{"x": 3, "y": 8}, {"x": 1, "y": 4}] and len(configs) == 9


def test_choice_of_whole_sets_reaches_the_booster_under_its_own_names(tables):
    sets = [{"eta": 0.3, "num_leaves": 4}, {"learning_rate": 0.01}]
    space = {"preset": {"type": "choice", "values": sets}}
    training = resolve({"data": tables["binary"], "space": space}).plan.training
    assert training.choose({"preset": sets[0]})[1] == {"learning_rate": 0.3, "num_leaves": 4}
    with pytest.raises(InputError, match=r"space\.preset: another key also sets"):
        resolve({"data": tables["binary"], "space": space, "params": {"max_leaves": 9}})


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("s.json", "{}", "holds no dimension"),
        ("s.json", "[]", "holds no dimension"),
        ("s.json", '{"hyperparameters": []}', "holds no dimension"),
        ("s.pcs", "# nothing\n", "holds no dimension"),
        ("s.pcs", "a real [0, 1] [0.5]\nb [0, 1] [0.5]", "line 2|cannot read"),
        ("s.pcs", "a [0, 1] [0.5]\nb is a range", "line 2"),
        ("s.json", '{"hyperparameters": [{"name": "a"}]}', "ConfigSpace cannot read it"),
        ("s.json", '{"a": {"_type": "normal", "_value": [0, 1]}}', 'a: .*one of "choice"'),
        ("s.json", '{"a": {"_type": "randint", "_value": [3]}}', "takes 2 numbers"),
        ("s.json", '[{"name": "a", "type": "Boolean"}]', "entry 1"),
    ],
)
def test_bad_file_is_refused_by_name(tmp_path, name, text, expected):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"space: .*{name}: .*({expected})"):
        plan(str(tmp_path / name))


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ({"ignore": "xx"}, 'search.ignore: no dimension "xx". Did you mean "x"'),
        ({"ignore": "x"}, "nothing to search"),
        ({"forbid": [{"x": {"at_least": 0}}]}, "forbids all"),
        ({"forbid": [{"x": {"over": 0}}]}, 'search.forbid: .*"above"'),
        ({"start": [{"x": 2}]}, "search.start: configuration 1: x is never 2. Use a number from 0"),
        ({"start": [{"x": 1}, {"x": 1.0}]}, "configuration 2: it repeats"),
        ({"start": 5}, "list of configurations"),
        ({"points": 3}, 'search.points: only the algorithm "grid"'),
    ],
)
def test_bad_search_key_names_the_fix(search, expected):
    with pytest.raises(InputError, match=expected):
        plan({"x": UNIT}, **search)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-3, 9)
    | st.sampled_from(["a", "choice", "randint", "Real", "1"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(
                ["a", "_type", "_value", "type", "name", "hyperparameters", "when", "values"]
            ),
            inner,
        )
    ),
)


@given(JSON)
def test_any_json_is_a_space_or_a_clear_error(raw):
    with warnings.catch_warnings():
        try:
            assert plan(raw).space
        except InputError as error:
            assert "space" in str(error)


def test_aliases_and_derived_iterations():
    assert plan({"x": UNIT}, algorithm="hb") == plan({"x": UNIT}, algorithm="hyperband")
    assert plan({"x": UNIT}, algorithm="rs").search.algorithm == "random"
    study = {"trial": {"function": "a:b"}, "space": {"x": UNIT}}
    settings = resolve(
        study | {"search": {"algorithm": "hb", "min_budget": 1, "max_budget": 243}}
    ).settings
    assert (settings.iterations, settings.stop.seconds) == (6, None)


BOUNDS = st.lists(st.integers(1, 10**6), min_size=2, max_size=2, unique=True).map(sorted)
DIMENSIONS = st.one_of(
    st.builds(
        lambda kind, ends, log: {"type": kind, "low": ends[0], "high": ends[1], "log": log},
        st.sampled_from(["int", "float"]),
        BOUNDS,
        st.booleans(),
    ),
    st.lists(st.text() | st.integers(), min_size=1, max_size=4, unique=True).map(
        lambda values: {"type": "choice", "values": values}
    ),
)


@given(st.dictionaries(st.text("abc", min_size=1), DIMENSIONS, min_size=1, max_size=4))
def test_any_valid_space_is_accepted_and_its_draws_lie_in_it(space):
    configs = drawn(space, trials=4)
    assert configs and all(config.keys() == space.keys() for config in configs)
    for name, value in (item for config in configs for item in config.items()):
        if "values" in (dimension := space[name]):
            assert value in dimension["values"]
        else:
            assert type(value).__name__ == dimension["type"]
            assert dimension["low"] <= value <= dimension["high"]


def test_order_and_scales_are_those_of_config_space():
    ranges = {
        "b": ("float", -2, 5, False),
        "a": ("float", 0.01, 9, True),
        "Z": ("int", 2, 900, True),
    }
    keys = "type", "low", "high", "log"
    space = Space(
        {name: Dimension(**dict(zip(keys, own, strict=True))) for name, own in ranges.items()}
    )
    assert space.names == list(space.config_space)
    for vector in space.sample(np.random.default_rng(0), 50):
        config, theirs = space.config(vector), list(space.config_space.values())
        values = [one.to_value(at) for one, at in zip(theirs, vector, strict=True)]
        assert [config[name] for name in space.names] == pytest.approx(values)
        assert space.vector(config) == pytest.approx(
            [one.to_vector(config[one.name]) for one in theirs]
        )
