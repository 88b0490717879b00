"""From the user's rows to those that are fitted: in a fixed order, with copies merged and awkward columns recoded."""

import dataclasses
from typing import NamedTuple

from ..data.copies import merge_copies
from ..data.recoding import Recoding
from ..data.rows import Rows
from ..data.storage import compacted, used_columns
from ..plan import MAX_SORTED_ROWS, Plan, plan_fit, probe_rows
from ..validation.error_estimate import split_test
from .fills import choose_contenders, find_fills
from .twins import find_twins


class Prepared(NamedTuple):
    """The user's `rows`, and the `test` part of them, if any can be spared. Then `every` row and the `training` part,
    both after the `recoding`, and their `plan`."""

    rows: Rows
    test: Rows | None
    every: Rows
    training: Rows
    recoding: Recoding
    plan: Plan


def prepare(
    given: Rows,
    *,
    recode: bool = True,
    whiten: bool = False,
    every_fold: bool = False,
    max_features: int | str | None = None,
) -> Prepared:
    """With `every_fold` there is no test part, and each row will be held out once."""
    team = given.team
    with team.stage("preparation"):
        rows = dataclasses.replace(given, X=compacted(given.X, team))
        rows = rows.in_fixed_order() if team.total(len(rows.codes)) <= MAX_SORTED_ROWS else rows
        if every_fold:
            rows = training = merge_copies(rows)
            test = None
        else:
            rows, test, training = split_test(rows)
        recoding = Recoding(used_columns(rows.X, rows.density, team))
        every = recoding.applied(rows)
        if recode:
            repairs = _repairs(every, every.part(training.buckets))
            if isinstance(max_features, int) and max_features < every.X.shape[1]:  # a twin's weight takes two columns
                repairs = dataclasses.replace(repairs, twins=())
            every, recoding = repairs.applied(every), dataclasses.replace(repairs, is_used=recoding.is_used)
    plan = plan_fit(
        every.shape, every.n_classes, every.density, whiten=whiten, every_fold=every_fold, max_features=max_features
    )
    return Prepared(rows, test, every, every.part(training.buckets), recoding, plan)


def _repairs(every: Rows, training: Rows) -> Recoding:
    if fills := find_fills(every.pilot, every.n_classes):
        sample = training.sample(probe_rows(every.X.shape[1])).gathered()
        fills = every.team.share(choose_contenders(sample, fills))
    return Recoding(None, tuple(fills), tuple(find_twins(every, training, {fill.column for fill in fills})))
