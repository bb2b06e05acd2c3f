"""Where released modules and names are now, and the import hook that finds them there.

A row is an old prefix, a new prefix and what moved. `a>b` means that `a` was renamed to `b`.
After a prefix that ends in a colon come a module's names, or its classes' `Class.attribute`.
"""

import sys
from functools import reduce
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from operator import attrgetter
from types import ModuleType
from typing import Any

_TABLE = """
coord.  coord.backend.  broker connection fleet flower job_logs journal nameserver
coord.  coord.base.  documents environment limits logs memory record sheets usercode validation
coord.  coord.boosters.  experience
coord.  coord.client.  derive diagnosis finding foreground launch offline retention study
coord.  coord.data.  columns dataset encoded_data encoding hazards labels preprocessing
coord.  coord.data.  reading>readers roles splitting tables
coord.  coord.local.  link
coord.  coord.metrics.  scoring
coord.  coord.outputs.  folder hpbandster_log model_files reports reproduction
coord.  coord.planning.  booster_plan footprint idle_parameters objectives parameters provenance
coord.  coord.planning.  resolve scaled_space search_plan spaces trial_plan
coord.  coord.schema.  answers clauses events plan space_files space_rules spec specfile templates
coord.  coord.state.  clock history shortlist views
coord.  coord.storage.  checkpoints matrices store
coord.cli.  coord.cli.fleet.  completion coordinator down flower services up worker workers
coord.cli.  coord.cli.start.  bench check doctor grid init monitor progress run sources submit
coord.cli.  coord.cli.studies.  best cancel clean export import_ info logs predict report status
coord.cli.  coord.cli.studies.  trials
coord.reading.  coord.data.readers.  amounts dates delimited files formats layout named_sets
coord.reading.  coord.data.readers.  request spelling text
coord.reports.  coord.outputs.reports.  analysis card figures page templates
coord.sharing.  coord.client.  importing
coordinator.  coordinator.hpbandster.  nameserver stock_workers
coordinator.search.  coord.sampling.  density samplers space
coordinator.search.  coordinator.search.auto.  neighbours paced surrogate
workers.  workers.engines.  data ensemble run trial_folder
workers.  workers.slots.  room>allocation runners slot>actor

coord.boosters.lightgbm:  coord.boosters.lightgbm.training:  RESERVED aliases complete refusal load
coord.boosters.lightgbm:  coord.boosters.lightgbm.training:  Fitted Fit binning bin start
coord.boosters.xgboost:  coord.boosters.xgboost.training:  RESERVED aliases complete refusal load
coord.boosters.xgboost:  coord.boosters.xgboost.training:  Fitted Fit binning bin start running
coord.boosters.xgboost:  coord.boosters.xgboost.training:  feature_types
workers.slots:  workers.slots.actors:  LEAN START_SECONDS Slots
"""
MOVES = {
    old + word.partition(">")[0]: new + word.rpartition(">")[2]
    for old, new, *words in map(str.split, filter(None, _TABLE.splitlines()))
    for word in words
}
# For each of today's modules, the names that it no longer defines.
_OLD_NAMES: dict[str, dict[str, str]] = {}
for _module, _, _name in (old.partition(":") for old in MOVES if ":" in old):
    _OLD_NAMES.setdefault(MOVES.get(_module, _module), {})[_name] = MOVES[f"{_module}:{_name}"]


class _WithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        moved = _OLD_NAMES[self.name]

        def find(name: str) -> Any:
            if name not in moved:
                raise AttributeError(f"module {self.name!r} has no attribute {name!r}")
            home, _, path = moved[name].partition(":")
            return reduce(getattr, path.split("."), import_module(home))

        vars(module)["__getattr__"] = find
        for owner, _, attribute in (name.partition(".") for name in moved if "." in name):
            renamed = moved[f"{owner}.{attribute}"].partition(":")[2]
            owner = find(owner) if owner in moved else getattr(module, owner)
            setattr(owner, attribute, property(attrgetter(renamed)))


class Finder:
    """An old path gives the very module that took its place, so patching either patches both."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name in MOVES:
            return ModuleSpec(name, self)  # type: ignore[arg-type]
        if name in _OLD_NAMES and (spec := PathFinder.find_spec(name, path)):
            spec.loader = _WithOldNames(name, str(spec.origin))
            return spec
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's default will do, since `exec_module` replaces it."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVES[module.__name__])
