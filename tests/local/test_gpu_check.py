"""`doctor --gpu` with no card. tests/workers/test_gpu.py runs it on one."""

import shutil

import pytest

from coord.local import gpu_check

pytestmark = [
    pytest.mark.stack,
    pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="this machine has a GPU"),
]


def test_doctor_says_that_there_is_no_driver(machine):
    assert "nvidia-smi is not on PATH" in machine.run("doctor", "--gpu", status=1).stdout


def test_fit_that_lands_on_the_cpu_is_not_taken_for_a_gpus(monkeypatch):
    monkeypatch.setattr(gpu_check, "_used_mb", lambda: 0)
    assert (
        gpu_check.compare("xgboost", 3000) == "it did not train on the GPU: it fell back to the CPU"
    )


def test_fit_on_the_cpu_learns_the_table(monkeypatch):
    monkeypatch.setattr(gpu_check, "ROUNDS", 20)
    assert 1 < gpu_check._fit("lightgbm", False, 3000)[0] < 1.9  # A constant scores 2.1.
