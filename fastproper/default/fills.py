"""Fill values such as -9999: which columns have them, and what each should mean to the classifier."""

import numpy as np

from ..data.margins import by_class
from ..data.pilot import Pilot
from ..data.recoding import Fill, Recoding
from ..data.rows import Rows
from ..data.spreads import distinct, median_and_quartile
from ..data.storage import dense
from ..kernels.rows import FENCE
from ..plan import plan_fit
from ..validation.folds import TIE, best_of, lead_over_constant
from .coordinates import fit_coordinates
from .multistart import multistart
from .ridge import fit_logistic

# The wild values of a heavy tail all differ. Fill values come at least this often each.
_LEAST_REPEATS = 3
# Sets of contending classes that are tried for a column, beside one class and all.
_N_CUTS = 4
# A row that has lost a column which matters is noisier than the others, so it counts less.
_FILLED_WEIGHT = 0.3


def find_fills(pilot: Pilot, n_classes: int) -> list[Fill]:
    """The columns in which a few values, repeated, lie far from all the other distinct ones."""
    ordered = pilot.ordered
    repeats = (ordered[:, 0] == ordered[:, 1]) | (ordered[:, -1] == ordered[:, -2])
    values, fills = distinct(ordered[repeats]), []
    middle, spread, _ = median_and_quartile(values)
    n_wild = (np.abs(values - middle[:, None]) > FENCE * spread[:, None]).sum(axis=1)
    for k, place in zip(np.flatnonzero(n_wild), np.flatnonzero(repeats)[n_wild > 0]):
        x, reach = ordered[place], FENCE * spread[k]
        is_filled = np.abs(x - middle[k]) > reach
        # Where most values are zero, zero is no fill value.
        if is_filled.sum() >= _LEAST_REPEATS * n_wild[k] and 2 * np.count_nonzero(x[is_filled] == 0) < len(x):
            side, centre = (
                np.sign(np.mean(np.sign(x[is_filled] - middle[k])) or 1.0),
                x[~is_filled][(~is_filled).sum() // 2],
            )
            no_class = np.zeros(n_classes, bool)
            fills.append(Fill(int(pilot.columns[place]), centre, middle[k] - reach, middle[k] + reach, side, no_class))
    return fills


def choose_contenders(sample: Rows, fills: list[Fill]) -> list[Fill]:
    """For each column in turn, the contenders that make the fewest held-out mistakes.

    A logistic fit with separate slopes for real values and for fills shows what the column could do. No linear model
    has both, and each set of contenders keeps a part.
    """
    rows = Recoding(fills=tuple(fills)).applied(sample)
    plan = plan_fit(rows.shape, rows.n_classes, rows.density, every_fold=True)
    validation, fit = fit_logistic(rows, rows, fit_coordinates(rows, plan), plan)
    if rows.n_classes > 2:  # a blunt fit understates what equal slopes cost the boundaries between many classes
        fit = best_of(multistart(validation, fit, []))
    planes, folds, chosen = fit.planes, validation.folds, []
    scores = by_class(folds.scores(planes))
    slopes = np.array([by_class(validation.descents.coordinates.to_user(plane)[0]) for plane in planes])
    mistakes = scores.argmax(axis=1) != folds.codes
    values = dense(sample.X[folds.index][:, [fill.column for fill in fills]]).T.astype(np.float64)
    for extra, (fill, x) in enumerate(zip(fills, values), sample.X.shape[1]):
        real_slopes, fill_slopes, distance = slopes[:, fill.column], slopes[:, extra], (x - fill.centre)[:, None]
        rest = scores - distance * np.where(
            fill.is_filled(x)[:, None], fill_slopes[folds.fold], real_slopes[folds.fold]
        )
        options = [fill._replace(contenders=each) for each in _leading_sets(fill.side * real_slopes.mean(axis=0))]
        trials = [rest + distance * option.joined(real_slopes, fill_slopes)[folds.fold] for option in options]
        best = int(np.argmin([folds.weight @ (trial.argmax(axis=1) != folds.codes) for trial in trials]))
        scores = trials[best]
        # Filled rows are worth keeping if the other columns tell their classes better than a constant does.
        is_telling = lead_over_constant(folds.weight * fill.is_filled(x), folds.codes, mistakes) > TIE
        chosen.append(options[best]._replace(weight=_FILLED_WEIGHT * is_telling))
    return chosen


def _leading_sets(favour: np.ndarray) -> list[np.ndarray]:
    """All classes, those above each of the widest gaps in `favour`, and the first alone."""
    order = np.argsort(-favour)
    sizes = {len(order), *(1 + np.argsort(np.diff(favour[order]))[:_N_CUTS]).tolist(), 1}
    return [np.argsort(order) < size for size in sorted(sizes, reverse=True)]
