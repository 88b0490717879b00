"""Whether few columns do better than all, and how many. Each fold chooses its own, so held-out rows judge fairly."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from ..data.margins import predicted_codes, sample_margins
from ..solvers.subproblem import Surrogate
from ..validation.folds import TIE, CrossValidation, Folds, lead_over_constant, z_score
from .calibration import calibrate
from .column_search import ColumnSearch, Supports

# The logistic loss, and one that gives up wrong labels.
_LOSSES = Surrogate(0.0, 1.0), Surrogate(0.7, 0.3)
# "auto" stops after this many sizes that did not lower the held-out loss by this share; twice as many
# where few columns are likely, as the gain may come only once most of them are found.
_PATIENCE, _LEAST_GAIN = 3, 0.01
# Sizes that are tried before their trend is trusted.
_FIRST_SIZES = 7
# A fit is poor if it makes this share of a constant's mistakes.
_POOR_FIT = 0.75
# Shared factors that `is_concentrated` looks past.
_N_FACTORS = 3


class FewColumns(NamedTuple):
    """The `columns` that all training rows choose. Each fold's own choice gives a plane, with a row for each column
    of X and one for the intercept; and the `scores` of its held-out rows."""

    columns: np.ndarray
    planes: list[np.ndarray]
    scores: np.ndarray


class _Trial(NamedTuple):
    """One size and loss: a support for each fold, then one for all training rows; and how the folds' validate."""

    supports: Supports
    loss: float
    error: float


def better_columns(validation: CrossValidation, finest: CrossValidation, scores: np.ndarray) -> FewColumns | None:
    """Few columns, if they do better on held-out rows than the fit to all, which gives them these scores.

    They are sought where the labels seem to rest on few, or where that fit is poor. `finest` is in the coordinates
    that validated best.
    """
    folds, team = validation.folds, validation.folds.team
    mistakes = predicted_codes(scores) != folds.codes
    with team.stage("selection"):
        search = ColumnSearch(validation.descents)
        is_likely = is_concentrated(search, validation)
        constant_error = folds.weight.sum() - np.bincount(folds.codes, folds.weight).max()
        if not is_likely and folds.weight @ mistakes < _POOR_FIT * constant_error:
            return None
        search = search if finest is validation else ColumnSearch(finest.descents)
        few = _best_size(
            search, folds, validation.descents.plan.n_selected, _PATIENCE * (1 + is_likely), folds.weight @ mistakes
        )
    few_mistakes = predicted_codes(few.scores) != folds.codes
    lead = z_score(folds.weight, mistakes, few_mistakes, folds.groups)
    # Correlated columns such as genes do better together than held-out rows can show, so the lead must be clear.
    if min(lead, lead_over_constant(folds.weight, folds.codes, few_mistakes)) > TIE:
        return few
    # Less will do where few were likely or the fit to all hardly beats a constant, if the labels become likelier too.
    if lead <= min(TIE, lead_over_constant(folds.weight, folds.codes, mistakes)) - is_likely:
        return None
    codes, weight = folds.codes, folds.weight
    on_few, on_all = (weight @ calibrate(each, codes, weight).log_chances(each, codes) for each in (few.scores, scores))
    return few if team.share(on_few > on_all) else None


def choose_columns(validation: CrossValidation) -> FewColumns:
    """No more columns than the plan allows."""
    with validation.folds.team.stage("selection"):
        search = ColumnSearch(validation.descents)
        return _best_size(search, validation.folds, validation.descents.plan.n_selected, math.inf)


def is_concentrated(search: ColumnSearch, validation: CrossValidation) -> bool:
    """Whether most columns go with the labels no more than chance does, and a few that stand out outweigh them.

    A factor that all columns share would hide that, so it is also asked without the strongest principal axes.
    """
    (descents, folds), sample, team = validation, search.sample, search.team
    weight, n_classes = descents.sample.weight_of(folds.rows)[:, None], folds.rows.n_classes
    targets = np.float32(sample.codes[:, None] == np.arange(n_classes == 2, n_classes))
    targets -= team.total(weight.T @ targets) / team.total(weight.sum())
    strongest = np.argsort(-descents.coordinates.variances)[:_N_FACTORS]
    axes = descents.sample.operator.scores(1.0 * (np.arange(descents.coordinates.size)[:, None] == strongest))
    rest = targets - axes @ team.total((weight * axes).T @ targets) / team.total(weight.sum())
    residuals, freedom = weight * np.hstack([targets, rest]), n_classes - 1
    squares = search.correlations(residuals) ** 2 / (team.total(np.sum(residuals**2, axis=0)) + 1e-30)
    for chi in freedom * squares.reshape(len(squares), 2, -1).mean(axis=2).T:
        chi = chi[chi > 0]
        scale = max(np.median(chi) / special.chdtri(freedom, 0.5), 1.0) if len(chi) else np.inf
        stands_out = chi > scale * special.chdtri(freedom, 0.1 / max(len(chi), 1))
        lead = np.sum((chi - freedom) * np.where(stands_out, 1, -1)) + 3 * math.sqrt(2 * freedom * len(chi))
        if team.share(scale < 2 and stands_out.any() and lead > 0):
            return True
    return False


def _best_size(search: ColumnSearch, folds: Folds, most: int, patience: float, rival: float = math.inf) -> FewColumns:
    """The last size, up to `most`, that lowers either held-out loss; and there, the loss with the fewest mistakes.

    The search also ends once the mistakes fall too slowly to reach the `rival` error.
    """
    best: list[_Trial] = []
    least, n_stale, errors = np.full(len(_LOSSES), np.inf), 0, []
    for trials in _trials(search, folds, most):
        losses = np.array([trial.loss for trial in trials])
        n_stale = 0 if (losses < (1 - _LEAST_GAIN) * least).any() else n_stale + 1
        if (losses < least).any():
            best, least = trials, np.minimum(least, losses)
        errors.append(min(trial.error for trial in trials))
        is_hopeless = len(errors) > _FIRST_SIZES and 2 * errors[-1] - errors[-1 - _PATIENCE] > rival
        if n_stale >= patience or is_hopeless:
            break
    supports = min(best, key=lambda trial: trial.error).supports
    planes = [_widened(supports, k, folds.rows.X.shape[1]) for k in range(len(folds.held))]
    scores = [sample_margins(held, plane[:-1], plane[-1]) for held, plane in zip(folds.held, planes)]
    return FewColumns(supports.columns[supports.keeps[-1]], planes, folds.team.concatenate(np.concatenate(scores))[0])


def _trials(search: ColumnSearch, folds: Folds, most: int) -> Iterator[list[_Trial]]:
    """For sizes that grow by about a third, a trial of each loss."""
    parts, size = [*folds.training, folds.rows], 0
    each_loss = [search.empty(parts, loss) for loss in _LOSSES]
    while size < most:
        size = min(size + max(size // 3, 1), most)
        each_loss = search.grown(each_loss, size)
        yield [_validated(supports, folds) for supports in each_loss]


def _validated(supports: Supports, folds: Folds) -> _Trial:
    subproblem, totals = supports.subproblem, np.zeros(2)
    for held, scores in zip(folds.held, supports.scores):
        weight, is_wrong = subproblem.weight_of(held.source), predicted_codes(scores) != subproblem.sample.codes
        totals += subproblem.slopes(scores, weight, supports.loss)[0], weight @ is_wrong
    return _Trial(supports, *folds.team.total(totals))


def _widened(supports: Supports, k: int, n_features: int) -> np.ndarray:
    """Part k's plane on all of X's columns. Its scores have variance 1, as those of every fit do."""
    part, plane, subproblem = supports.parts[k], supports.planes[k], supports.subproblem
    out, weight = np.zeros((n_features + 1, *plane.shape[1:])), subproblem.weight_of(part)
    mass, first, second = (part.team.total(weight @ supports.scores[k] ** power) for power in range(3))
    variance = float(np.sum(second / mass - (first / mass) ** 2))
    out[supports.columns], out[-1] = subproblem.coordinates.to_user(plane / math.sqrt(max(variance, 1e-12)))
    return out
