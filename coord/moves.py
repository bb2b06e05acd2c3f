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
coord.  coord.base.  documents environment limits logs memory sheets usercode validation
coord.  coord.boosters.  experience scaled_space>common
coord.  coord.client.  derive diagnosis finding foreground launch offline retention study
coord.  coord.data.  columns dataset encoded_data encoding labels preprocessing
coord.  coord.data.  reading>readers roles splitting tables
coord.  coord.local.  link
coord.  coord.metrics.  scoring
coord.  coord.outputs.  folder hpbandster_log model_files reports reproduction
coord.  coord.planning.  booster_plan footprint idle_parameters objectives parameters provenance
coord.  coord.planning.  resolve search_plan spaces trial_plan
coord.  coord.schema.  answers clauses events plan record space_files space_rules spec specfile
coord.  coord.schema.  templates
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
workers.  coord.local.  reaper
workers.  workers.engines.  data ensemble run trial_folder
workers.  workers.slots.  room>allocation runners slot>actor

coord.boosters:  coord.boosters.common:  BUDGET CLASSES DEVICE METRIC SEED STOPPING THREADS
coord.boosters:  coord.boosters.protocol:  Booster>Trainer
coord.boosters.lightgbm:  coord.boosters.lightgbm.info:  ALWAYS RESERVED
coord.boosters.lightgbm:  coord.boosters.lightgbm.training:  Fit Fitted aliases bin binning complete
coord.boosters.lightgbm:  coord.boosters.lightgbm.training:  MOST_BARREN>MOST_SPLITLESS_ROUNDS
coord.boosters.lightgbm:  coord.boosters.lightgbm.training:  load refusal start
coord.boosters.xgboost:  coord.boosters.xgboost.info:  RESERVED
coord.boosters.xgboost:  coord.boosters.xgboost.training:  Fit Fitted aliases bin binning complete
coord.boosters.xgboost:  coord.boosters.xgboost.training:  feature_types load refusal running start
coord.cli.monitor:  coord.cli.start.monitor:  look>show_one
coord.cli.progress:  coord.cli.activity:  LOG_SECONDS
coord.client:  coord.client.submitting:  NAMESERVER_SECONDS log
coord.encoding:  :  Encoding.strangers>mostly_unseen
coord.events:  :  Job.bar>keep_threshold Job.rival>pruning_threshold
coord.fleet:  :  Need.room>capacity
coord.idle_parameters:  coord.boosters.common:  Need>Condition
coord.job_logs:  coord.storage.checkpoints:  piece_key>log_piece
coord.labels:  coord.base.limits:  MOST_CLASSES>CLASSES
coord.labels:  coord.data.splitting:  VALID_SHARE split>stratified
coord.metrics:  coord.metrics.builtin:  Metric Weights
coord.objectives:  coord.data.labels:  implied
coord.reading.spelling:  coord.data.readers.evidence:  STRAYS
coord.reports.page:  coord.client.reporting:  report
coord.resolve:  coord.client.opening:  resolve resolve_file
coord.retention:  coord.storage.checkpoints:  shared_keys
coord.scaled_space:  coord.planning.spaces:  placed portfolio>scaled_portfolio space>scaled
coord.search_plan:  coord.base.limits:  MOST_FIRST_RUNG>BUDGET_RATIO
coord.sharing.archive:  coord.sharing.archive:  Room>Admit
coord.shortlist:  :  Shortlist.bar>threshold
coord.state:  :  StudyState.bar>keep_threshold
coord.study:  coord.client.following:  OUTAGE_SECONDS PAUSE_SECONDS pause
coord.tables:  coord.data.readers.named_sets:  NAMED_LABEL>SKLEARN_LABEL NAMED_SETS>SKLEARN
coordinator.search.brackets:  :  Bracket.has_room>has_vacancy
coordinator.search.neighbours:  coord.boosters.lightgbm.spaces:  ONE_CPU_ONLY
coordinator.search.steps:  :  Step.rival>pruning_threshold
coordinator.search.steps:  coord.schema.plan:  budgets>SearchPlan.budgets.fget
workers.data:  :  Tables.steering>validation
workers.room:  workers.slots.allocation:  Room>Allocator Room.seat>acquire Seat>SlotState
workers.room:  workers.slots.allocation:  Seat.flavour>workload seats>slots
workers.run:  :  Run.after_round>loop.after_round Run.boost>loop.run
workers.run:  :  Run.progress>checkpoints.progress Run.rounds_left>stopping.rounds_left
workers.run:  coord.training.evaluation:  CURVE_POINTS TIMED_ROWS
workers.run:  coord.training.stopping:  HOPE>PRUNING_HORIZON
workers.run:  workers.engines.checkpointing:  PROGRESS_FORMAT
workers.slots:  workers.slots.actors:  LEAN START_SECONDS Slots>Actors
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
