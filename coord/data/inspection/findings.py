"""Decide, from a sample of train, which columns are features and which rows stay apart."""

import json
from dataclasses import dataclass, field, replace

import numpy as np

from coord.data.inspection import clocks, identifiers, leaks, splits
from coord.data.inspection.clocks import Clock
from coord.data.inspection.identifiers import Entity
from coord.data.inspection.sample import Sample
from coord.data.roles import Roles
from coord.errors import InputError, listed, quoted
from coord.schema import Config, Data, Note

NO_CLUSTERING = 2  # Standard errors.
RANDOM = 'data.split="random" turns this off.'


@dataclass
class Findings:
    roles: Roles
    left_out: list[str] = field(default_factory=list)
    is_label_by_group: bool = False  # So a known group's rows say nothing of a model.
    notes: list[Note] = field(default_factory=list)
    keys: Config = field(default_factory=dict)  # Those under `data` that would say the same.


class Inspection:
    """Runs the checks in turn. Each sees the features that the earlier ones have left."""

    def __init__(self, sample: Sample, data: Data, roles: Roles, is_ranking: bool) -> None:
        self._sample = sample
        self._data = data
        self._findings = Findings(roles)
        self._may_part_rows = data.split == "auto" and not is_ranking

    def findings(self) -> Findings:
        """Return what the checks find. A column that gives the label away is refused."""
        sample = self._sample
        findings = self._findings
        features = sample.among(findings.roles.features)
        keys = [series.name for series in features if identifiers.is_key(sample, series)]
        self._leave_out(keys, "it identifies rows")

        # A column that is no feature may still name a subject or a time.
        inputs = sample.among([*findings.roles.features, *findings.left_out, *self._data.drop])
        entities = identifiers.entities(sample, inputs, self._data.drop)
        possible_clocks = clocks.candidates(sample, inputs)
        if self._may_part_rows:
            split = splits.choose(sample, self._data, findings.roles, entities, possible_clocks)
            if split.entity:
                self._group_by(split.entity)
            if split.clock:
                self._order_by(split.clock, split.reason)
            idle = [entity.name for entity in entities if entity.clustering.errors < NO_CLUSTERING]
            self._leave_out(idle, "it is an identifier, and the label does not depend on it")

        self._refuse_leaks(entities, possible_clocks)
        return findings

    def _note(self, text: str) -> None:
        self._findings.notes.append(Note(text))

    def _leave_out(self, columns: list[str], reason: str) -> None:
        """Take the columns out of the features, except for those that the study asks for."""
        findings = self._findings
        data = self._data
        features = findings.roles.features
        wanted = {*data.keep, *data.text, *data.times}
        leaving = [name for name in columns if name in features and name not in wanted]
        staying = [name for name in features if name not in leaving]
        if not leaving or not staying:  # With none staying, they are all there is to learn from.
            return
        findings.roles = replace(findings.roles, features=staying)
        findings.left_out += leaving
        findings.keys["drop"] = [*data.drop, *findings.left_out]
        for name in leaving:
            self._note(f"{quoted(name)} is left out: {reason}. data.keep keeps it.")

    def _group_by(self, entity: Entity) -> None:
        findings = self._findings
        chosen = findings.roles.chosen | {"group"}
        findings.roles = replace(findings.roles, group=entity.name, chosen=chosen)
        findings.is_label_by_group = identifiers.fixes_the_label(self._sample, entity)
        self._note(
            f"The label clusters by {quoted(entity.name)}, so rows that share one stay "
            f"together, and the score is for new ones. {RANDOM}"
        )
        if entity.is_feature:
            return
        aliases = [
            series.name
            for series in self._sample.among(findings.roles.features)
            if series is entity.series or identifiers.is_alias(series, entity)
        ]
        self._leave_out(aliases, "new rows will have other values of it")
        if not np.isnan(entity.series.values).any():
            findings.keys["group"] = entity.name

    def _order_by(self, clock: Clock, reason: str) -> None:
        findings = self._findings
        roles = findings.roles.with_time(clock.columns)
        findings.roles = replace(roles, chosen=roles.chosen | {"time"})
        self._note(f"The latest rows by {listed(clock.columns)} validate, since {reason}. {RANDOM}")
        coarsest = clock.columns[0]
        if self._sample.series[coarsest].cells == "text":
            self._leave_out([coarsest], "later rows will have other values of it")
        if not np.isnan(clock.times).any():
            findings.keys["time"] = clock.columns if len(clock.columns) > 1 else coarsest

    def _refuse_leaks(self, entities: list[Entity], possible_clocks: list[Clock]) -> None:
        data = self._data
        roles = self._findings.roles
        # The label may well follow a subject or the time. The split sees to those.
        exempt = {*data.keep, *data.text, *roles.time_columns}
        exempt.update(entity.name for entity in entities if not entity.is_feature)
        if not self._sample.has_classes:
            for clock in possible_clocks:
                exempt.update(clock.columns)

        features = self._sample.among([name for name in roles.features if name not in exempt])
        suspicions = leaks.find(self._sample, features)
        if suspicions.sole_inputs:
            inputs = listed(suspicions.sole_inputs)
            self._note(
                f"The label follows {inputs}, and no other column. data.drop leaves that out."
            )
        if suspicions.leaks:
            raise _leak_error(suspicions.leaks, data)


def _leak_error(leaking: list[str], data: Data) -> InputError:
    drop = json.dumps([*data.drop, *leaking], ensure_ascii=False)
    keep = json.dumps([*data.keep, *leaking], ensure_ascii=False)
    names = listed(leaking)
    subject = f"columns {names} give" if len(leaking) > 1 else f"column {names} gives"
    return InputError(
        f"{subject} the label away. If that is not known when you predict, set data.drop={drop}. "
        f"If it is, set data.keep={keep}."
    )
