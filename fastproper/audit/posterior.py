"""Which labels are wrong: calibrated scores that did not see each row's own label, and Bayes' rule."""

from typing import NamedTuple

import numpy as np

from ..data.margins import sample_margins
from ..data.rows import Rows, Sample
from ..default.calibration import calibrate
from ..default.learner import CrossFit, cross_fit
from ..default.preparation import prepare
from ..default.ranking import Blend

# Mixing this much of the logistic fit into the scores steadies them, unless wrong labels have bent it.
_LOGISTIC_SHARE = 0.4


class Posterior(NamedTuple):
    """P(true class) for each row, the flip rates behind it, and the log likelihood of the recorded labels."""

    chances: np.ndarray
    flip_rates: np.ndarray
    log_likelihood: float


def learn_true_classes(given: Rows) -> Posterior:
    """For the rows of one process. Copies are held out together."""
    table = prepare(given, every_fold=True, max_features="auto")
    rows, fit = table.rows, cross_fit(table)
    choice, folds = fit.choice, fit.choice.folds
    if len(folds.index) < folds.rows.count or folds.training[0] is folds.rows:
        raise ValueError("An audit holds out each row in turn, so it needs two classes of at least a few rows each")
    with rows.team.stage("calibration"):
        options = [choice.planes]
        if choice.logistic is not None:
            options.append(list(map(Blend(_LOGISTIC_SHARE).of, choice.planes, choice.logistic)))
        posteriors = (_posterior(rows, _unseen_scores(rows, fit, planes)) for planes in options)
        return max(posteriors, key=lambda posterior: posterior.log_likelihood)


def _posterior(rows: Rows, scores: np.ndarray) -> Posterior:
    weighted = rows.sample()
    calibration = calibrate(scores[weighted.index], weighted.codes, weighted.weight.astype(np.float64), thorough=True)
    chances = calibration.true_chances(scores)
    chances *= calibration.flip_rates.T[rows.codes]
    likelihood = chances.sum(axis=1)
    chances /= likelihood[:, None]
    return Posterior(chances, calibration.flip_rates, float(weighted.weight @ np.log(likelihood[weighted.index])))


def _unseen_scores(rows: Rows, fit: CrossFit, planes: list[np.ndarray]) -> np.ndarray:
    """Each row's scores from the fold that held out its group, also if it has no weight."""
    fold = np.argmin([part.contains(rows.group) for part in fit.choice.folds.training], axis=0)
    scores = np.empty((len(fold), *planes[0].shape[1:]))
    for k, plane in enumerate(planes):
        index = np.flatnonzero(fold == k)
        sample = Sample(rows, index, np.ones(len(index)))
        scores[index] = sample_margins(sample, *fit.to_user(plane))
    return scores
