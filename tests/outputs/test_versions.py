"""A later model's wheel has a higher version."""

from types import SimpleNamespace

from hypothesis import example, given, settings
from hypothesis import strategies as st
from packaging.version import Version

import coord
from coord.shipping import packaging
from tests.support import samples
from tests.support.studio import Studio


def version_at(microseconds):
    jobs = {"0": SimpleNamespace(finished=microseconds / 1e6), "1": SimpleNamespace(finished=None)}
    return packaging.version(SimpleNamespace(jobs=jobs))


@settings(derandomize=True, database=None)
@given(st.integers(10**15, 3 * 10**15), st.integers(1, 10**3) | st.integers(1, 10**14))
@example(1_798_761_599_999_999, 1)  # The last moment of a year.
def test_later_moment_has_a_higher_version_in_normal_form(moment, later_by):
    earlier, later = version_at(moment), version_at(moment + later_by)
    assert Version(earlier) < Version(later)
    assert str(Version(earlier)) == earlier


def test_wheel_keeps_its_version_until_the_study_goes_on(tmp_path):
    data = {"train": samples.frame("binary", 200, 0), "label": "y"}
    search = {"algorithm": "random", "max_budget": 5}
    studio = Studio(tmp_path, {"data": data, "model": "lightgbm", "search": search})

    def packaged(folder):
        wheel = coord.load_study(folder).package("python", tmp_path / "out", data["train"])
        return Version(wheel.name.split("-")[1])

    folder = studio.run(1)[1]
    first = packaged(folder)
    assert packaged(folder) == first
    assert packaged(studio.run(3)[1]) > first
