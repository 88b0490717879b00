"""Few columns, chosen greedily: add those whose gradient is largest, refit, drop the weakest, and refit."""

import functools
from dataclasses import dataclass, replace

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


@dataclass(frozen=True)
class Supports:
    """For each of the `parts`, the plane of least `loss` on its own few columns.

    They share one subproblem on all their `columns`, and `keeps[part, column]` says which are whose.
    """

    parts: list[Rows]
    loss: Surrogate
    columns: np.ndarray
    keeps: np.ndarray
    subproblem: Subproblem
    planes: np.ndarray

    @functools.cached_property
    def scores(self) -> np.ndarray:
        """The sample's scores under each part's plane."""
        return np.array([self.subproblem.operator.scores(plane) for plane in self.planes])

    @property
    def slopes(self) -> list[np.ndarray]:
        """The slope of each part's loss in each row's scores."""
        subproblem, each = self.subproblem, zip(self.parts, self.scores)
        return [subproblem.slopes(scores, subproblem.weight_of(part), self.loss)[1] for part, scores in each]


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
        self._rows = replace(rows, codes=sample.codes, bucket=rows.bucket[sample.index], order=None)

    def _standardising(self, columns: np.ndarray | slice) -> Coordinates:
        spreads, deviations = self._coordinates.spreads, self._coordinates.deviations
        return plain_scaling(Spreads(*(each[columns] for each in spreads)), self._shift[columns], deviations[columns])

    def correlations(self, residuals: np.ndarray) -> np.ndarray:
        """The sum over rows of each standardised column times each column of `residuals`, which must add up to zero."""
        deviations = self._coordinates.deviations
        return self._stored.gradient(residuals)[:-1] / np.where(deviations > 0, deviations, np.inf)[:, None]

    def _subproblem(self, columns: np.ndarray) -> Subproblem:
        if sparse.issparse(self._X):
            X = self._X[:, columns]
            X = X.toarray() if self.team.share(4 * X.shape[0] * len(columns) < KEPT_VALUES) else X.tocsr()
        else:
            X = self._X[self._index[:, None], columns]
        sample = Sample(replace(self._rows, X=X), np.arange(len(self.sample)), self.sample.weight)
        return Subproblem(sample, self._standardising(columns), self._thinning)

    def empty(self, parts: list[Rows], loss: Surrogate) -> Supports:
        """The intercepts alone."""
        columns, starts = np.empty(0, np.intp), np.array([zero_plane(1, part.n_classes) for part in parts])
        keeps = np.empty((len(parts), 0), bool)
        return _fitted(Supports(parts, loss, columns, keeps, self._subproblem(columns), starts))

    def grown(self, each_loss: list[Supports], size: int) -> list[Supports]:
        """With this many columns for each part. One pass over the rows serves them all."""
        squares = self.correlations(np.column_stack([slopes for each in each_loss for slopes in each.slopes])) ** 2
        strengths = squares.reshape(len(squares), len(each_loss), len(each_loss[0].parts), -1).sum(axis=3)
        return [self._exchanged(each, strengths[:, k].T, size) for k, each in enumerate(each_loss)]

    def _exchanged(self, last: Supports, strengths: np.ndarray, size: int) -> Supports:
        """A fit to twice the columns tells the useful ones better than their gradients do."""
        part, place = np.nonzero(last.keeps)
        strengths[part, last.columns[place]] = np.inf
        chosen = self.team.share(_largest(strengths, 2 * size + 2))
        columns = np.flatnonzero(chosen.any(axis=0))
        starts = np.zeros((len(chosen), len(columns) + 1, *last.planes.shape[2:]))
        starts[part, np.searchsorted(columns, last.columns[place])] = last.planes[part, place]
        starts[:, -1] = last.planes[:, -1]
        subproblem = self._subproblem(columns)
        wider = _fitted(replace(last, columns=columns, keeps=chosen[:, columns], subproblem=subproblem, planes=starts))
        sizes = np.square(wider.planes[:, :-1]).reshape(*wider.keeps.shape, -1).sum(axis=2)
        return _fitted(replace(wider, keeps=self.team.share(_largest(np.where(wider.keeps, sizes, -1.0), size))))


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Marks up to this many entries in each row."""
    count, marks = min(count, values.shape[1]), np.zeros(values.shape, bool)
    np.put_along_axis(marks, np.argpartition(-values, count - 1)[:, :count], True, axis=1)
    return marks


def _fitted(start: Supports) -> Supports:
    """After a descent on the columns that each part keeps."""
    free = np.column_stack([start.keeps, np.ones(len(start.parts), bool)])
    planes = start.subproblem.descend_each(start.parts, (start.planes.T * free.T).T, start.loss, free=free)
    return replace(start, planes=planes)
