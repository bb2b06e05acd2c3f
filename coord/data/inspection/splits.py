"""Choose whether validation rows are random, whole subjects, the latest, or the latest subjects."""

from dataclasses import dataclass

import numpy as np

from coord.data import splitting, validation
from coord.data.inspection import clocks, identifiers, names
from coord.data.inspection.clocks import Clock
from coord.data.inspection.identifiers import Entity
from coord.data.inspection.sample import Sample, Series
from coord.data.roles import Roles
from coord.errors import quoted
from coord.schema import Data

# Shares of the latest rows, whose subjects no earlier row has.
MOSTLY_NEW = 0.5
NEARLY_ALL_NEW = 0.9
STRONG = 0.25  # The share of the label's variance between subjects.
# A panel has at least so many times, and a row for this share of its subjects and times.
PANEL_TIMES = 20
PANEL_FILLED = 0.5


@dataclass(frozen=True)
class Split:
    """What to add to the study's own group and time. With neither, nothing changes."""

    entity: Entity | None = None  # Its rows stay together.
    clock: Clock | None = None  # Its latest rows validate,
    reason: str = "later rows are harder than random ones"  # for this reason.


def choose(
    sample: Sample, data: Data, roles: Roles, entities: list[Entity], possible_clocks: list[Clock]
) -> Split:
    """Return the split that the table calls for. Both lists have the likeliest first."""
    entity = None
    if not (roles.group or data.gap or data.window):
        entity = next((entity for entity in entities if entity.matters), None)

    if not validation.is_left_to_coord(data):
        if entity and identifiers.fixes_the_label(sample, entity):
            return Split(entity)
        return Split()

    if roles.time:
        given_clock = clocks.of(sample, roles.time_columns)
        if entity and given_clock and _are_later_subjects_new(sample, entity, given_clock):
            return Split(entity)
        return Split()

    drifting = _first_with_drift(sample, possible_clocks, sample.among(roles.features))
    if roles.group:
        groups = sample.series.get(roles.group)
        if drifting and groups and _are_brief(groups, drifting):
            return Split(clock=drifting)
        return Split()
    if entity:
        return _by_subject_or_time(sample, entity, drifting, possible_clocks)
    return Split(clock=drifting)


def _first_with_drift(
    sample: Sample, possible_clocks: list[Clock], features: list[Series]
) -> Clock | None:
    for clock in possible_clocks:
        if clocks.later_is_harder(sample, clock, features):
            return clock
    return None


def _by_subject_or_time(
    sample: Sample, entity: Entity, drifting: Clock | None, possible_clocks: list[Clock]
) -> Split:
    """Return the split where the label clusters by `entity`, and may drift by a clock too."""
    if drifting and _are_later_subjects_new(sample, entity, drifting):
        return Split(entity, drifting)
    if identifiers.fixes_the_label(sample, entity):
        return Split(entity)
    panel = next((clock for clock in possible_clocks if _is_a_panel(sample, entity, clock)), None)
    is_individual = names.is_of_an_individual(entity.name)
    if drifting and (panel or not is_individual or entity.clustering.share < STRONG):
        return Split(clock=drifting)
    if panel and not is_individual:
        reason = f"each {quoted(entity.name)} has a series of rows over time"
        return Split(clock=panel, reason=reason)
    return Split(entity)


def _are_later_subjects_new(sample: Sample, entity: Entity, clock: Clock) -> bool:
    """Tell whether later rows are about other subjects than earlier ones."""
    subjects = entity.series.levels
    is_newcomer = ~np.isin(subjects[clock.is_late], subjects[~clock.is_late])
    # A few who come back are worth knowing, unless they would decide the score.
    enough = MOSTLY_NEW if entity.clustering.share > STRONG else NEARLY_ALL_NEW
    are_mostly_new = is_newcomer.sum() > enough * len(is_newcomer)
    if not (are_mostly_new or identifiers.fixes_the_label(sample, entity)):
        return False
    return _are_brief(entity.series, clock)


def _is_a_panel(sample: Sample, entity: Entity, clock: Clock) -> bool:
    """Tell whether most subjects have a row at most times, as shops do in a table of sales."""
    times, time_index = np.unique(clock.times, return_inverse=True)
    if len(times) < PANEL_TIMES:
        return False
    subject_and_time = entity.series.levels * len(times) + time_index
    filled = len(np.unique(subject_and_time)) * sample.table_rows / len(sample)
    possible = len(times) * entity.series.distinct
    return filled >= PANEL_FILLED * possible


def _are_brief(subjects: Series, clock: Clock) -> bool:
    """Tell whether a split by time can keep the subjects whole."""
    levels = subjects.levels
    own_groups = levels.max() + 1 + np.arange(len(levels))  # For the rows without a subject.
    groups = np.where(levels < 0, own_groups, levels)
    rows = splitting.Rows(np.zeros(len(levels)), groups, clock.filled_times)
    return not len(splitting.long_groups(rows))
