"""Find this machine's GPUs, and prove that a booster trains on them."""

import os
import shutil
import subprocess

from coord import boosters
from coord.errors import InputError
from coord.schema import BoosterName, ByBooster, Config


def find(wanted: int | None) -> list[str]:
    """The ids for CUDA_VISIBLE_DEVICES: all that may be used, or the first `wanted`."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        found = [name for name in visible.replace(" ", "").split(",") if name not in ("", "-1")]
        reason = f"CUDA_VISIBLE_DEVICES is {visible!r}"
    elif tool := shutil.which("nvidia-smi"):
        command = [tool, "--query-gpu=uuid", "--format=csv,noheader"]
        answer = subprocess.run(command, capture_output=True, text=True, check=False)
        found = [] if answer.returncode else answer.stdout.split()
        reason = f"nvidia-smi says {(answer.stdout + answer.stderr).strip()!r}"
    else:
        found, reason = [], "nvidia-smi is not on PATH"
    if len(found) < (wanted or 1):
        raise InputError(
            f"This worker needs {wanted or 1} GPU(s) and finds {len(found)}: {reason}. "
            "Run it on a machine with an NVIDIA GPU and driver, or use --pool cpu."
        )
    return found[:wanted]


def probe(share: float = 1) -> dict[BoosterName, Config | str]:
    """For each booster, the parameters that put it on this process's GPU, or why none do."""
    return {name: boosters.module(name).probe_gpu(share) for name in boosters.installed()}


def agree(probes: list[dict[BoosterName, Config | str]]) -> ByBooster:
    """The boosters that trained on every device. Raises if there is none."""
    problems = {name: p[name] for p in probes for name in p if isinstance(p[name], str)}
    working = {n: p for n, p in probes[0].items() if n not in problems and isinstance(p, dict)}
    if not working:
        reasons = " ".join(f"{name}: {problem}." for name, problem in problems.items())
        raise InputError(
            f"A probe fit did not run on the GPU. {reasons} "
            "Check the NVIDIA driver, or use --pool cpu."
        )
    return working
