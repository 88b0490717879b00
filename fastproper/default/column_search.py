"""Few columns, chosen greedily: add those whose gradient is largest, refit, drop the weakest, and refit."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..data.axes import FLOAT32_VARIANCE
from ..data.coordinates import Coordinates
from ..data.operator import Rotation
from ..data.rows import Rows, Sample
from ..data.scaling import plain_scaling
from ..data.spreads import Spreads
from ..limits import KEPT_VALUES
from ..solvers.descents import Descents
from ..solvers.subproblem import Subproblem, Surrogate, zero_plane


class Support(NamedTuple):
    """Some columns, the descents on them, and the plane of least `loss` on the rows of `part`."""

    part: Rows
    loss: Surrogate
    columns: np.ndarray
    subproblem: Subproblem
    plane: np.ndarray

    @property
    def slopes(self) -> np.ndarray:
        """The slope of the loss in each row's scores."""
        subproblem = self.subproblem
        return subproblem.slopes(subproblem.operator.scores(self.plane), subproblem.weight_of(self.part), self.loss)[1]


class ColumnSearch:
    """Fits on a few standardised columns at a time, to the rows on which `descents` compare starts."""

    def __init__(self, descents: Descents) -> None:
        coordinates, sample, operator = descents.coordinates, descents.sample.sample, descents.sample.operator
        self._coordinates, self._thinning, self.team = coordinates, descents.sample.thinning, sample.team
        self._shift = (coordinates.mean - coordinates.spreads.centre) * coordinates.spreads.factor
        self.sample, rows = sample, sample.source
        if coordinates.finest <= FLOAT32_VARIANCE:  # its rows were rotated before they were stored
            operator = self._standardising(slice(None)).operator(sample)
        self._stored = operator.with_rotation(Rotation(len(self._shift) + 1, np.asarray, np.asarray))
        self._X, self._index = rows.X, sample.index
        if not isinstance(rows.X, np.ndarray):
            block = sample.block(slice(None))
            self._X, self._index = block.tocsc() if sparse.issparse(block) else block, np.arange(len(sample))
        self._rows = dataclasses.replace(rows, codes=sample.codes, bucket=rows.bucket[sample.index], order=None)

    def _standardising(self, columns: np.ndarray | slice) -> Coordinates:
        spreads, deviations = self._coordinates.spreads, self._coordinates.deviations
        return plain_scaling(Spreads(*(each[columns] for each in spreads)), self._shift[columns], deviations[columns])

    def correlations(self, residuals: np.ndarray) -> np.ndarray:
        """The sum over rows of each standardised column times each column of `residuals`, which must add up to zero."""
        deviations = self._coordinates.deviations
        return self._stored.gradient(residuals)[:-1] / np.where(deviations > 0, deviations, np.inf)[:, None]

    def fitted(self, part: Rows, loss: Surrogate, columns: np.ndarray, start: np.ndarray) -> Support:
        """A descent on these columns."""
        if sparse.issparse(self._X):
            X = self._X[:, columns]
            X = X.toarray() if self.team.share(4 * X.shape[0] * len(columns) < KEPT_VALUES) else X.tocsr()
        else:
            X = self._X[self._index[:, None], columns]
        sample = Sample(dataclasses.replace(self._rows, X=X), np.arange(len(self.sample)), self.sample.weight)
        subproblem = Subproblem(sample, self._standardising(columns), self._thinning)
        return Support(part, loss, columns, subproblem, subproblem.descend(part, start, loss))

    def empty(self, part: Rows, loss: Surrogate) -> Support:
        """The intercept alone."""
        return self.fitted(part, loss, np.empty(0, np.intp), zero_plane(1, part.n_classes))

    def grown(self, supports: list[Support], size: int) -> list[Support]:
        """Each support with this many columns. One pass over the rows serves them all."""
        squares = self.correlations(np.column_stack([each.slopes for each in supports])) ** 2
        strengths = squares.reshape(len(squares), len(supports), -1).sum(axis=2).T
        return [self._exchanged(support, strength, size) for support, strength in zip(supports, strengths)]

    def _exchanged(self, support: Support, strength: np.ndarray, size: int) -> Support:
        """A fit to twice the columns tells the useful ones better than their gradients do."""
        part, loss, columns, _, plane = support
        n_added = min(2 * size + 2, len(strength)) - len(columns)
        strength[columns] = -1.0
        added = self.team.share(np.argpartition(-strength, n_added - 1)[:n_added])
        start = np.concatenate([plane[:-1], np.zeros((n_added, *plane.shape[1:])), plane[-1:]])
        wider = self.fitted(part, loss, np.append(columns, added), start)
        sizes = np.square(wider.plane[:-1]).reshape(len(wider.columns), -1).sum(axis=1)
        kept = self.team.share(np.sort(np.argsort(-sizes, kind="stable")[:size]))
        return self.fitted(part, loss, wider.columns[kept], wider.plane[np.append(kept, -1)])
