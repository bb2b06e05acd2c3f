"""What a phase takes of this machine: time, CPU, memory and GPU."""

import shutil
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from coord.errors import CoordError
from coord.local.link import Link
from coord.suites.results import Usage

SAMPLE_SECONDS = 0.05
SLOW_EVERY = 10  # Finding the workers' processes and asking for the GPUs cost more.


@contextmanager
def measured(into: dict[str, Usage], phase: str, link: Link | None = None) -> Iterator[None]:
    """With a link, the memory of this machine's workers counts too. It records a failure too."""
    sampler, began, cpu = _Sampler(link), time.monotonic(), time.process_time()
    thread = threading.Thread(target=sampler.run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        seconds, cpu = time.monotonic() - began, time.process_time() - cpu
        sampler.stop.set()
        thread.join()
        loads = sampler.gpu_loads
        into[phase] = Usage(
            wall_seconds=seconds,
            cpu_seconds=cpu,
            peak_memory_mb=sampler.memory / 1e6,
            gpu_percent=sum(loads) / len(loads) if loads else None,
            gpu_memory_mb=sampler.gpu_memory if loads else None,
        )


class _Sampler:
    def __init__(self, link: Link | None) -> None:
        self.stop = threading.Event()
        self.memory = self.gpu_memory = 0.0
        self.gpu_loads: list[float] = []
        self._link, self._workers = link, 0

    def run(self) -> None:
        count, me = 0, psutil.Process()
        while True:
            is_last = self.stop.is_set()
            if is_last or count % SLOW_EVERY == 0:
                self._look_at_workers()
                self._look_at_gpus()
            self.memory, count = max(self.memory, me.memory_info().rss + self._workers), count + 1
            if is_last:
                return
            self.stop.wait(SAMPLE_SECONDS)

    def _look_at_workers(self) -> None:
        total = 0
        with suppress(CoordError, psutil.Error):
            for worker in self._link.roster.workers() if self._link else ():
                if worker.host == socket.gethostname():
                    root = psutil.Process(worker.pid)
                    total += sum(p.memory_info().rss for p in (root, *root.children(True)))
            self._workers = total

    def _look_at_gpus(self) -> None:
        if not (tool := shutil.which("nvidia-smi")):
            return
        query = ["--query-gpu=utilization.gpu,memory.used", "--format=csv,noheader,nounits"]
        with suppress(OSError, ValueError, subprocess.SubprocessError):
            said = subprocess.check_output([tool, *query], text=True, timeout=5)
            rows = (map(float, row.split(",")) for row in said.splitlines())
            loads, sizes = zip(*rows, strict=True)
            self.gpu_loads.append(sum(loads) / len(loads))
            self.gpu_memory = max(self.gpu_memory, sum(sizes) * 2**20 / 1e6)
