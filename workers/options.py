"""A worker's options, and the size that they give it on a machine."""

from dataclasses import dataclass
from typing import Self

from coord.errors import InputError
from coord.schema import Amounts, Record

# More would give a search little to learn from between one draw and the next.
MOST_DEFAULT_SLOTS = 8


class Options(Record):
    """The options of `coord worker`, whose help describes them."""

    pool: str = "cpu"
    slots: int | None = None
    threads: int | None = None
    gpus: int | None = None
    custom: Amounts = {}
    ray_address: str | None = None
    allow_code: bool = False
    name: str | None = None
    optional: bool = False
    keep_scratch: bool = False
    heartbeat_file: str | None = None
    scratch: str | None = None  # Only the local stack sets it, and then removes that folder itself.

    @property
    def is_in_local_stack(self) -> bool:
        return self.scratch is not None

    @property
    def wants_gpus(self) -> bool:
        if self.gpus is None:
            return self.pool == "gpu"
        return self.gpus > 0


@dataclass(frozen=True)
class Size:
    """How many jobs a worker runs at once, and what it has to give them."""

    slots: int
    threads: int  # For a job that does not ask for a number.
    resources: Amounts

    @classmethod
    def of(cls, options: Options, cores: int, gpus: int) -> Self:
        """Share out the machine's cores and GPUs, as far as the options leave that open."""
        if options.threads and options.threads > cores:
            raise InputError(f"--threads: this process may use {cores} core(s). Ask for no more.")
        slots = options.slots or gpus
        threads = options.threads or max(1, cores // (slots or MOST_DEFAULT_SLOTS))
        resources = {**options.custom, "CPU": cores}
        if gpus:
            resources["GPU"] = gpus
        return cls(slots or cores // threads, threads, resources)
