"""The warm Ray actor that runs one job at a time."""

import os
import sys
import time
from contextlib import suppress
from dataclasses import replace
from importlib import import_module

from coord.base import imports, memory
from coord.errors import InputError
from coord.schema import DEFAULT_BOOSTER, BoosterName, Config
from coord.schema.events import Order
from workers import engines, output, threads
from workers.assignment import Assignment, Orders, Report

TRIM_SECONDS = 1.0  # After a shorter job, taking the pages again would cost more than they hold.


class Slot:
    """A `lean` slot imports the boosters without scikit-learn and pandas, in a fifth of the time.

    It can run neither users' code nor Ray Data.
    """

    def __init__(self, device: str | None, lean: bool) -> None:
        os.environ["CUDA_VISIBLE_DEVICES"] = device or ""
        self._orders: dict[int, Orders] = {}
        self._problem: str | None = None
        with suppress(AttributeError):  # So that a job's lines can be followed as they come.
            sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
        if lean:
            with imports.collector_paused():
                self._import_lean()

    def _import_lean(self) -> None:
        imports.hide_slow_libraries()
        for engine in "train", "refit", "selection":
            import_module(f"workers.engines.{engine}")
        try:
            import_module("coord.boosters").module(DEFAULT_BOOSTER)
        except InputError as error:  # Ray would wrap it in a traceback.
            self._problem = str(error)

    def pid(self) -> int:
        return os.getpid()

    def problem(self) -> str | None:
        return self._problem

    def probe(self, share: float) -> dict[BoosterName, Config | str]:
        return import_module("workers.devices").probe(share)

    def run(self, turn: int, task: Assignment) -> Report:
        # `signal` runs in another thread, and may come first.
        orders = self._orders.setdefault(turn, Orders())
        began = time.process_time()
        try:
            with output.captured(task.log), threads.allowed(task.threads):
                report = engines.attempt(task, orders)
        finally:
            del self._orders[turn]
        if time.process_time() - began > TRIM_SECONDS:
            memory.return_free()
        return replace(report, cpu_seconds=report.cpu_seconds + time.process_time() - began)

    def signal(self, turn: int, order: Order) -> None:
        self._orders.setdefault(turn, Orders()).order = order
