"""What a phase takes of this machine: time, CPU, memory and GPU."""

import itertools
import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import fmean

import psutil

from coord.errors import CoordError
from coord.local.link import Link
from coord.suites.results import Usage

SAMPLE_SECONDS = 0.05
SLOW_EVERY = 10  # Finding the workers' processes and asking for the GPUs cost more.

_MB = 1e6
_MIB = 2**20
_GPU_QUERY = "--query-gpu=utilization.gpu,memory.used", "--format=csv,noheader,nounits"
_GPU_QUERY_SECONDS = 5


@contextmanager
def measured(phases: dict[str, Usage], phase: str, link: Link | None = None) -> Iterator[None]:
    """Add to `phases` what the code within takes, even if it fails.

    With a link, the memory of this machine's workers counts too.
    """
    sampler = _Sampler(link)
    began = time.monotonic()
    cpu_before = time.process_time()
    thread = threading.Thread(target=sampler.run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        wall_seconds = time.monotonic() - began
        cpu_seconds = time.process_time() - cpu_before
        sampler.stop.set()
        thread.join()
        has_gpu = bool(sampler.gpu_loads)
        phases[phase] = Usage(
            wall_seconds=wall_seconds,
            cpu_seconds=cpu_seconds,
            peak_memory_mb=sampler.peak_bytes / _MB,
            gpu_percent=fmean(sampler.gpu_loads) if has_gpu else None,
            gpu_memory_mb=sampler.peak_gpu_bytes / _MB if has_gpu else None,
        )


class _Sampler:
    """Samples memory and GPU use from a thread, until it is told to `stop`."""

    def __init__(self, link: Link | None) -> None:
        self.stop = threading.Event()
        self.peak_bytes = 0
        self.peak_gpu_bytes = 0.0
        self.gpu_loads: list[float] = []
        self._link = link
        self._workers_bytes = 0

    def run(self) -> None:
        client = psutil.Process()
        for count in itertools.count():
            is_last = self.stop.is_set()
            if is_last or count % SLOW_EVERY == 0:
                self._look_at_workers()
                self._look_at_gpus()
            used = client.memory_info().rss + self._workers_bytes
            self.peak_bytes = max(self.peak_bytes, used)
            if is_last:
                return
            self.stop.wait(SAMPLE_SECONDS)

    def _look_at_workers(self) -> None:
        if not self._link:
            return
        with suppress(CoordError, psutil.Error):  # The last sample then stands.
            processes = []
            for worker in self._link.roster.workers():
                if worker.host == socket.gethostname():
                    root = psutil.Process(worker.pid)
                    processes += [root, *root.children(recursive=True)]
            self._workers_bytes = sum(process.memory_info().rss for process in processes)

    def _look_at_gpus(self) -> None:
        tool = shutil.which("nvidia-smi")
        if not tool:
            return
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            command = [tool, *_GPU_QUERY]
            answer = subprocess.check_output(command, text=True, timeout=_GPU_QUERY_SECONDS)
            rows = (map(float, line.split(",")) for line in answer.splitlines())
            loads, sizes = zip(*rows, strict=True)
            self.gpu_loads.append(fmean(loads))
            self.peak_gpu_bytes = max(self.peak_gpu_bytes, sum(sizes) * _MIB)
