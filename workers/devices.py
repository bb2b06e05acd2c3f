"""Find this machine's GPUs, and prove that a booster trains on them."""

import os
import shutil
import subprocess
from typing import NamedTuple

from coord import boosters
from coord.errors import InputError
from coord.schema import BoosterName, ByBooster, Config

# For each booster, the parameters that put it on one GPU, or the reason why none do.
Probe = dict[BoosterName, Config | str]


class _Listing(NamedTuple):
    devices: list[str]
    source: str  # Where the list came from, in words for an error.


def find(wanted: int | None) -> list[str]:
    """Return ids for CUDA_VISIBLE_DEVICES: all that may be used, or the first `wanted`."""
    listing = _list_devices()
    needed = wanted or 1
    if len(listing.devices) < needed:
        raise InputError(
            f"This worker needs {needed} GPU(s) and finds {len(listing.devices)}: "
            f"{listing.source}. Run it on a machine with an NVIDIA GPU and driver, or use "
            "--pool cpu."
        )
    return listing.devices[:wanted]


def _list_devices() -> _Listing:
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        names = visible.replace(" ", "").split(",")
        devices = [name for name in names if name not in ("", "-1")]
        return _Listing(devices, f"CUDA_VISIBLE_DEVICES is {visible!r}")
    program = shutil.which("nvidia-smi")
    if not program:
        return _Listing([], "nvidia-smi is not on PATH")
    command = [program, "--query-gpu=uuid", "--format=csv,noheader"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    devices = answer.stdout.split() if answer.returncode == 0 else []
    output = (answer.stdout + answer.stderr).strip()
    return _Listing(devices, f"nvidia-smi says {output!r}")


def probe(share: float = 1) -> Probe:
    """Train a tiny model with each booster on this process's GPU, with `share` of its memory."""
    return {name: boosters.probe_gpu(name, share) for name in boosters.installed()}


def agree(probes: list[Probe]) -> ByBooster:
    """Return the parameters of the boosters that trained on every GPU. Raise if none did."""
    params: ByBooster = {}
    problems: dict[BoosterName, str] = {}
    for device_probe in probes:
        for name, outcome in device_probe.items():
            if isinstance(outcome, str):
                problems[name] = outcome
            else:
                params.setdefault(name, outcome)
    working = {name: params[name] for name in params if name not in problems}
    if not working:
        reasons = " ".join(f"{name}: {problem}." for name, problem in problems.items())
        raise InputError(
            f"A probe fit did not run on the GPU. {reasons} "
            "Check the NVIDIA driver, or use --pool cpu."
        )
    return working
