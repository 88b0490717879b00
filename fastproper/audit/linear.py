"""The default learner's score of each row, from the fold that held it out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..data.coordinates import Coordinates
from ..data.margins import sample_margins
from ..data.operator import Operator
from ..data.rows import Rows, Sample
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


class LinearScores(NamedTuple):
    """The rows with their copies merged; one or two `options` for their scores; and what gives the logistic fit's."""

    rows: Rows
    options: list[np.ndarray]
    logistic: Callable[[], np.ndarray]
    features: Features


def linear_scores(given: Rows, max_features: int | str | None) -> LinearScores:
    """Copies are held out together, as groups are."""
    table = prepare(given, every_fold=True, max_features=max_features)
    rows, fit = table.rows, cross_fit(table)
    choice, folds = fit.choice, fit.choice.folds
    if len(folds.index) < folds.rows.count or folds.training[0] is folds.rows:
        units = "rows" if rows.groups is None else "groups"
        raise ValueError(f"An audit holds out each row in turn, so it needs two classes of at least a few {units} each")
    assert fit.logistic is not None
    (logistic, coordinates), options = fit.logistic, [choice.planes]
    if choice.logistic is not None:
        options.append(list(map(Blend(_LOGISTIC_SHARE).of, choice.planes, choice.logistic)))

    def to_user(plane: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return fit.recoding.restored(*coordinates.to_user(plane))

    return LinearScores(
        rows,
        [_unseen_scores(rows, folds, planes, fit.to_user) for planes in options],
        lambda: _unseen_scores(rows, folds, logistic.planes, to_user),
        Features(table.every, coordinates),
    )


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
