"""Decide, from a sample of train, which columns are features and which rows stay apart."""

import json
from dataclasses import dataclass, field, replace

import numpy as np

from coord.data import copies, splitting
from coord.data.inspection import clocks, identifiers, leaks, names
from coord.data.inspection.clocks import Clock
from coord.data.inspection.identifiers import Entity
from coord.data.inspection.sample import Sample, Series
from coord.data.roles import Roles
from coord.errors import InputError, listed, quoted
from coord.schema import Config, Data, Note

NO_CLUSTERING = 2  # Standard errors.
# Shares of the latest rows, whose subjects no earlier row has.
MOSTLY_NEW, NEARLY_ALL_NEW = 0.5, 0.9
STRONG = 0.25  # The share of the label's variance between subjects.
PANEL_TIMES, PANEL_FILLED = 20, 0.5
RANDOM = 'data.split="random" turns this off.'


@dataclass
class Findings:
    roles: Roles
    left_out: list[str] = field(default_factory=list)
    has_copies: bool = False
    is_label_by_group: bool = False  # So a known group's rows say nothing of a model.
    notes: list[Note] = field(default_factory=list)
    keys: Config = field(default_factory=dict)  # Those under `data` that would say the same.


class Inspection:
    def __init__(self, sample: Sample, data: Data, roles: Roles, is_ranking: bool) -> None:
        self._sample, self._data, self._is_ranking = sample, data, is_ranking
        self._found = Findings(roles)
        self._is_free = data.split == "auto" and not is_ranking
        self._makes_the_split = not data.fold and bool(data.folds or not data.valid)

    def findings(self) -> Findings:
        """InputError if a column gives the label away."""
        sample, found = self._sample, self._found
        self._leave_out_keys()
        known = [*found.roles.features, *found.left_out, *self._data.drop]
        entities = identifiers.entities(sample, sample.among(known), self._data.drop)
        found_clocks = clocks.candidates(sample, sample.among(known))
        if self._is_free:
            self._choose_the_split(entities, found_clocks)
            self._leave_out_idle(entities)
        # The label may well follow a subject or the time. The split sees to those.
        exempt = {one.name for one in entities if not one.is_feature} | {*found.roles.time_columns}
        exempt |= {
            name for clock in found_clocks if not sample.has_classes for name in clock.columns
        }
        self._refuse_leaks(exempt)
        found.has_copies = self._is_free and self._has_copies()
        return found

    def _leave_out_keys(self) -> None:
        features = self._sample.among(self._found.roles.features)
        keys = [one.name for one in features if identifiers.is_key(self._sample, one)]
        self._leave_out(keys, "it identifies rows")

    def _leave_out_idle(self, entities: list[Entity]) -> None:
        idle = [one.name for one in entities if one.clustering.errors < NO_CLUSTERING]
        self._leave_out(idle, "it is an identifier, and the label does not depend on it")

    def _leave_out(self, columns: list[str], reason: str) -> None:
        found, data = self._found, self._data
        wanted = {*data.keep, *data.text, *data.times}
        columns = [name for name in columns if name in found.roles.features and name not in wanted]
        features = [name for name in found.roles.features if name not in columns]
        if not features:  # Then they are all that there is to learn from.
            return
        found.roles = replace(found.roles, features=features)
        found.left_out += columns
        for name in columns:
            found.notes.append(Note(f"{quoted(name)} is left out: {reason}. data.keep keeps it."))
            found.keys["drop"] = [*data.drop, *found.left_out]

    def _choose_the_split(self, entities: list[Entity], found_clocks: list[Clock]) -> None:
        sample, roles = self._sample, self._found.roles
        entity = next((one for one in entities if one.matters), None)
        if roles.group or self._data.gap or self._data.window:
            entity = None
        if not self._makes_the_split:
            if entity and identifiers.fixes_the_label(sample, entity):
                self._group_by(entity)
            return
        if roles.time:
            given = clocks.of(sample, roles.time_columns)
            if entity and given and self._are_new(entity, given):
                self._group_by(entity)
            return
        features = sample.among(roles.features)
        clock = next((c for c in found_clocks if clocks.later_is_harder(sample, c, features)), None)
        if roles.group:
            own = sample.series.get(roles.group)
            if clock and own and _are_brief(own, clock):
                self._order_by(clock)
        elif entity:
            self._choose_between(entity, clock, found_clocks)
        elif clock:
            self._order_by(clock)

    def _are_new(self, entity: Entity, clock: Clock) -> bool:
        """Whether later rows are about other subjects than earlier ones."""
        newcomers = ~np.isin(entity.series.levels, entity.series.levels[~clock.is_late])
        # A few who come back are worth knowing, unless they would decide the score.
        enough = MOSTLY_NEW if entity.clustering.share > STRONG else NEARLY_ALL_NEW
        is_mostly_new = newcomers[clock.is_late].sum() > enough * clock.is_late.sum()
        is_fixed = identifiers.fixes_the_label(self._sample, entity)
        return bool(is_mostly_new or is_fixed) and _are_brief(entity.series, clock)

    def _choose_between(self, entity: Entity, clock: Clock | None, every: list[Clock]) -> None:
        """The label clusters by `entity`, and any `clock` shows that later rows are harder."""
        is_fixed = identifiers.fixes_the_label(self._sample, entity)
        panel = next((one for one in every if self._is_a_panel(entity, one)), None)
        is_individual = names.is_of_an_individual(entity.name)
        if clock and self._are_new(entity, clock):
            self._group_by(entity)
            self._order_by(clock)
        elif is_fixed:
            self._group_by(entity)
        elif clock and (panel or not is_individual or entity.clustering.share < STRONG):
            self._order_by(clock)
        elif panel and not is_individual:
            self._order_by(panel, f"each {quoted(entity.name)} has a series of rows over time")
        else:
            self._group_by(entity)

    def _is_a_panel(self, entity: Entity, clock: Clock) -> bool:
        """Whether most subjects have a row at most times, as shops do in a table of sales."""
        times, periods = np.unique(clock.times, return_inverse=True)
        filled = len(np.unique(entity.series.levels * len(times) + periods))
        filled_in_table = filled * self._sample.table_rows / len(self._sample)
        cells = len(times) * len(entity.series.sizes)
        return len(times) >= PANEL_TIMES and filled_in_table >= PANEL_FILLED * cells

    def _group_by(self, entity: Entity) -> None:
        found, series = self._found, entity.series
        found.roles = replace(found.roles, group=entity.name, chosen=found.roles.chosen | {"group"})
        found.is_label_by_group = identifiers.fixes_the_label(self._sample, entity)
        found.notes.append(
            Note(
                f"The label clusters by {quoted(entity.name)}, so rows that share one stay "
                f"together, and the score is for new ones. {RANDOM}"
            )
        )
        if entity.is_feature:
            return
        others = self._sample.among(found.roles.features)
        aliases = [one.name for one in others if one is series or identifiers.is_alias(one, entity)]
        self._leave_out(aliases, "new rows will have other values of it")
        if len(series.known) == len(series.values):
            found.keys["group"] = entity.name

    def _order_by(
        self, clock: Clock, reason: str = "later rows are harder than random ones"
    ) -> None:
        found = self._found
        roles = found.roles.with_time(clock.columns)
        found.roles = replace(roles, chosen=roles.chosen | {"time"})
        found.notes.append(
            Note(f"The latest rows by {listed(clock.columns)} validate, since {reason}. {RANDOM}")
        )
        [first, *_] = self._sample.among(clock.columns)
        if first.cells == "text":
            self._leave_out([first.name], "later rows will have other values of it")
        if not np.isnan(clock.times).any():
            found.keys["time"] = clock.columns if clock.columns[1:] else clock.columns[0]

    def _refuse_leaks(self, exempt: set[str]) -> None:
        data = self._data
        allowed = exempt | {*data.keep, *data.text}
        features = [name for name in self._found.roles.features if name not in allowed]
        suspicions = leaks.found(self._sample, self._sample.among(features))
        leaking = suspicions.leaks
        if suspicions.sole_inputs:
            inputs = listed(suspicions.sole_inputs)
            self._found.notes.append(
                Note(f"The label follows {inputs}, and no other column. data.drop leaves that out.")
            )
        if not leaking:
            return
        drop, keep = (
            json.dumps([*given, *leaking], ensure_ascii=False) for given in (data.drop, data.keep)
        )
        gives = "columns {} give" if leaking[1:] else "column {} gives"
        raise InputError(
            f"{gives.format(listed(leaking))} the label away. If that is not known when you "
            f"predict, set data.drop={drop}. If it is, set data.keep={keep}."
        )

    def _has_copies(self) -> bool:
        sample = self._sample
        features = sample.among(self._found.roles.features)
        if not features:
            return False
        prints = copies.of_columns(one.values for one in features)
        if len(np.unique(prints)) == len(prints):
            return False
        chance = 1.0
        for series in features:
            sizes = np.bincount(series.levels + 1)
            chance *= float(sizes @ sizes) / len(sample) ** 2
        return copies.are_present(prints, chance, sample.targets)


def _are_brief(subjects: Series, clock: Clock) -> bool:
    """Whether a split by time can keep its subjects whole."""
    levels = subjects.levels
    groups = np.where(levels < 0, levels.max() + 1 + np.arange(len(levels)), levels)
    times = np.nan_to_num(clock.times, nan=np.nanmin(clock.times))
    return not len(splitting.long_groups(splitting.Rows(np.zeros(len(levels)), groups, times)))
