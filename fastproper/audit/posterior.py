"""What the recorded labels show: calibrated scores that did not see each row's own label, and Bayes' rule."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..data.coordinates import Coordinates
from ..data.margins import predicted_codes, sample_margins
from ..data.operator import Operator
from ..data.rows import Rows, Sample
from ..default.calibration import Calibration, calibrate
from ..default.learner import cross_fit
from ..default.preparation import prepare
from ..default.ranking import Blend
from ..validation.folds import Folds

# Mixing this much of the logistic fit into the scores steadies them, unless wrong labels have bent it.
_LOGISTIC_SHARE = 0.4


class Features(NamedTuple):
    """The recoded rows, and the coordinates that suited their logistic fit."""

    rows: Rows
    coordinates: Coordinates

    def operator(self, index: np.ndarray) -> Operator:
        """These rows, whatever their weight."""
        return self.coordinates.operator(Sample(self.rows, index, np.ones(len(index))))

    @property
    def shares(self) -> np.ndarray:
        """Each coordinate's share of the variance that the ridge sees, as a column. The intercept has none."""
        return np.append(self.coordinates.variances / self.coordinates.variances.sum(), 0.0)[:, None]


class Evidence(NamedTuple):
    """Arrays of shape (row, class): the `prior` chance of each true class, from the features alone; the `likelihood`
    of the recorded label under each; and the chances by `others` among the models. `accuracy` is on held-out rows."""

    codes: np.ndarray
    prior: np.ndarray
    likelihood: np.ndarray
    flip_rates: np.ndarray
    accuracy: float
    others: Sequence[np.ndarray] = ()
    features: Features | None = None

    @property
    def chances(self) -> np.ndarray:
        """P(true class) for each row."""
        chances = self.prior * self.likelihood
        return np.divide(chances, chances.sum(axis=1, keepdims=True), out=chances)


def weigh_labels(given: Rows, wants_others: bool) -> Evidence:
    """For the rows of one process. Copies are held out together."""
    table = prepare(given, every_fold=True, max_features="auto")
    rows, fit = table.rows, cross_fit(table)
    choice, folds = fit.choice, fit.choice.folds
    if len(folds.index) < folds.rows.count or folds.training[0] is folds.rows:
        raise ValueError("An audit holds out each row in turn, so it needs two classes of at least a few rows each")
    assert fit.logistic is not None
    (logistic, coordinates), weighted = fit.logistic, rows.sample()
    labelled = weighted.codes, weighted.weight.astype(np.float64)

    def calibrated(scores: np.ndarray) -> tuple[float, np.ndarray, Calibration]:
        calibration = calibrate(scores[weighted.index], *labelled, thorough=True)
        return calibration.log_likelihood(scores[weighted.index], *labelled), scores, calibration

    with rows.team.stage("calibration"):
        options = [choice.planes]
        if choice.logistic is not None:
            options.append(list(map(Blend(_LOGISTIC_SHARE).of, choice.planes, choice.logistic)))
        each = (calibrated(_unseen_scores(rows, folds, planes, fit.to_user)) for planes in options)
        _, scores, calibration = max(each, key=lambda option: option[0])
        others = []
        if wants_others:
            plain = _unseen_scores(
                rows, folds, logistic.planes, lambda plane: fit.recoding.restored(*coordinates.to_user(plane))
            )
            others.append(calibrate(plain[weighted.index], *labelled).true_chances(plain))
    accuracy = np.average(predicted_codes(scores[weighted.index]) == weighted.codes, weights=weighted.weight)
    prior, rates = calibration.true_chances(scores), calibration.flip_rates
    return Evidence(rows.codes, prior, rates.T[rows.codes], rates, accuracy, others, Features(table.every, coordinates))


def _unseen_scores(
    rows: Rows, folds: Folds, planes: Sequence[np.ndarray] | np.ndarray, to_user: Callable[[np.ndarray], tuple]
) -> np.ndarray:
    """Each row's scores from the fold that held out its bucket, also if it has no weight."""
    fold = np.argmin([part.contains(rows.bucket) for part in folds.training], axis=0)
    scores = np.empty((len(fold), *planes[0].shape[1:]))
    for k, plane in enumerate(planes):
        index = np.flatnonzero(fold == k)
        scores[index] = sample_margins(Sample(rows, index, np.ones(len(index))), *to_user(plane))
    return scores
