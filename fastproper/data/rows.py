"""A rank's rows, and the random parts and samples that stages draw from them without copying X."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..checks import refuse_zero_weight
from ..kernels.rows import assign_buckets, draw_rows
from ..plan import values_per_row
from ..runtime.team import Team
from .pilot import Pilot
from .storage import Matrix, dense, row_keys, rows_per_block, stacked, take_rows

# Rows are dealt to this many buckets; parts are unions of buckets.
_N_BUCKETS = 250
_DRAW_BLOCK = 1 << 18
# The pilot only shows the columns' spreads and shapes, roughly.
_PILOT_ROWS, _LEAST_PILOT_ROWS, _PILOT_VALUES = 1000, 200, 200_000
_SORTED_COLUMNS = 8
_UNWEIGHTED = np.empty(0)


def class_share(counts: np.ndarray, total: float) -> float:
    """The most rows of a class in a sample of `total`. What the smaller classes leave is shared among the others."""
    rising = np.sort(counts)
    return float(((total - np.cumsum(rising) + rising) / np.arange(len(rising), 0, -1)).max())


@dataclass(frozen=True)
class Sample:
    """Rows `index` of this rank's part of `source`. Weighted sums over a sample estimate those over its source."""

    source: Rows
    index: np.ndarray
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.index)

    @property
    def team(self) -> Team:
        """The source's team."""
        return self.source.team

    @functools.cached_property
    def codes(self) -> np.ndarray:
        """Each row's class."""
        return self.source.codes[self.index]

    @functools.cached_property
    def y(self) -> np.ndarray:
        """The real target if there is one, or else -1 and +1 for two classes."""
        target = self.source.target
        return 2 * self.codes.astype(np.float32) - 1 if target is None else target[self.index]

    def block(self, rows: slice) -> Matrix:
        """Some of the sample's rows of X."""
        return take_rows(self.source.X, self.index[rows])

    def ordered(self, parts: Sequence[Rows]) -> Sample:
        """The same rows, sorted by which of a few parts hold them."""
        sections = np.zeros(_N_BUCKETS, np.uint8)
        for k, part in enumerate(parts):
            sections[part.buckets] += 1 << k
        order = np.argsort(sections.take(self.source.bucket.take(self.index)), kind="stable")
        return Sample(self.source, self.index.take(order), self.weight.take(order))

    def joined(self) -> Matrix:
        """The sample's rows of X on every rank."""
        return stacked(self.team.gather(self.block(slice(None))))

    def gathered(self) -> Rows:
        """The sample's rows from every rank, for each to work on alone."""
        codes, weight = self.team.concatenate(self.codes, self.weight.astype(np.float64))
        return Rows.of(self.joined(), codes, weight, 0, self.team.alone(), self.source.n_classes, None, self.groups())

    def groups(self) -> np.ndarray | None:
        """The group of each of the sample's rows on every rank, if rows have groups."""
        return None if self.source.groups is None else self.team.concatenate(self.source.groups[self.index])[0]


@dataclass(frozen=True)
class Rows:
    """Some buckets of the rows of every rank. Weights average one over all rows that have any."""

    X: Matrix
    # Each row's class, from 0. The classes of a real target are its signs.
    codes: np.ndarray
    weight: np.ndarray
    team: Team
    seed: int
    bucket: np.ndarray
    # For each bucket and class, the count and the weight of rows on all ranks.
    census: np.ndarray
    buckets: np.ndarray
    # The weights before scaling.
    given_weight: np.ndarray | None
    # A real target, divided by `unit`.
    target: np.ndarray | None = None
    unit: float = 1.0
    # The order in which rows are dealt and drawn, if it is not their own.
    order: np.ndarray | None = None
    # Each row's group, numbered over all ranks. A group lies in one bucket.
    groups: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        X: Matrix,
        codes: np.ndarray,
        weight: np.ndarray | None,
        seed: int,
        team: Team,
        n_classes: int = 2,
        order: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> Rows:
        """All of these rows, dealt to buckets at random."""
        codes = np.ascontiguousarray(codes, np.int16)
        seed, given_weight = seed + team.rank, weight
        if weight is None:
            weight = _UNWEIGHTED
        else:
            largest = max(team.gather(weight.max(initial=0.0)))
            refuse_zero_weight(largest)
            weight = weight / largest
            weight *= team.total(np.count_nonzero(weight)) / team.total(weight.sum())
        if groups is None:
            bucket, census = _deal_rows(codes, weight, n_classes, order, seed, team)
        else:
            each = weight if len(weight) else np.ones(len(codes))
            bucket = _deal_groups(groups, codes, each, seed - team.rank, team)
            census = team.total(_census(bucket, codes, each, n_classes))
        every = np.arange(_N_BUCKETS)
        return cls(X, codes, weight, team, seed, bucket, census, every, given_weight, order=order, groups=groups)

    def _dealt(self, codes: np.ndarray, weight: np.ndarray | None, n_classes: int, order: np.ndarray | None) -> Rows:
        return Rows.of(self.X, codes, weight, self.seed - self.team.rank, self.team, n_classes, order, self.groups)

    def relabelled(self, codes: np.ndarray, weight: np.ndarray | None) -> Rows:
        """The same rows with other labels and weights, dealt to buckets afresh."""
        return self._dealt(codes, weight, self.n_classes, self.order)

    def grouped(self, groups: np.ndarray | None) -> Rows:
        """The same rows, with each of these groups in one bucket."""
        if groups is None:
            return self
        dealt = dataclasses.replace(self, groups=groups).relabelled(self.codes, self.given_weight)
        return dataclasses.replace(dealt, target=self.target, unit=self.unit)

    def in_fixed_order(self) -> Rows:
        """The same rows, sorted and then shuffled by the seed, so that the order they came in does not matter.

        Sorting by the first columns keeps the order under a change of units. The shuffle parts equal rows by chance.
        """
        weight, leading = self.weights, dense(self.X[:, :_SORTED_COLUMNS]).T
        for n_columns in (1, _SORTED_COLUMNS):
            order = np.lexsort(leading[:n_columns][::-1])
            if (leading[:n_columns, order[1:]] != leading[:n_columns, order[:-1]]).any(axis=0).all():
                break
        else:
            keys = self.team.map(lambda rows: row_keys(self.X[rows]), len(order), rows_per_block(self.X))
            order = np.lexsort((weight, self.codes, np.concatenate(keys), *leading[::-1]))
        is_weighted = weight[order] > 0
        order = np.append(np.random.default_rng(self.seed).permutation(order[is_weighted]), order[~is_weighted])
        return self._dealt(self.codes, self.given_weight, self.n_classes, order)

    def scaled(self, factors: np.ndarray) -> Rows:
        """With each row's weight times its factor. Every row stays in its bucket."""
        weight = factors * self.weights
        census = self.team.total(_census(self.bucket, self.codes, weight, self.n_classes))
        return dataclasses.replace(self, weight=weight, census=census)

    def pair(self, first: int, second: int) -> Rows:
        """The rows of two of the classes, with `second` as the positive one."""
        weight = self.weights * (((self.codes == first) | (self.codes == second)) & self.contains(self.bucket))
        return self._dealt(self.codes == second, weight, 2, self.order)

    @property
    def weights(self) -> np.ndarray:
        """Each row's weight. `weight` is empty if all are one."""
        return self.weight if len(self.weight) else np.broadcast_to(1.0, len(self.codes))

    @property
    def n_classes(self) -> int:
        """The number of classes, with or without weight."""
        return self.census.shape[1]

    @functools.cached_property
    def count(self) -> int:
        """The number of rows that have any weight."""
        return int(self.class_counts.sum())

    @functools.cached_property
    def class_counts(self) -> np.ndarray:
        """The number of weighted rows in each class."""
        return self.census[self.buckets, :, 0].sum(axis=0)

    @functools.cached_property
    def class_weights(self) -> np.ndarray:
        """The total weight of each class."""
        return self.census[self.buckets, :, 1].sum(axis=0)

    @functools.cached_property
    def total_weight(self) -> float:
        """The weight of all classes."""
        return float(self.class_weights.sum())

    @property
    def shape(self) -> tuple[int, int]:
        """The number of weighted rows, and of columns."""
        return self.count, self.X.shape[1]

    @functools.cached_property
    def density(self) -> float | None:
        """The share of X's values that are stored, if it is sparse."""
        n_rows, n_stored = self.team.total(np.array([self.X.shape[0], self.X.size]))
        return float(n_stored / n_rows / self.X.shape[1]) if sparse.issparse(self.X) else None

    @property
    def n_values(self) -> float:
        """About how many values a pass over these rows reads."""
        return self.count * values_per_row(self.X.shape[1], self.density)

    @functools.cached_property
    def pilot(self) -> Pilot:
        """A small sample of X's rows, from every rank."""
        count = min(max(_PILOT_VALUES * self.count / self.n_values, _LEAST_PILOT_ROWS), _PILOT_ROWS)
        return Pilot.of(self.sample(count).joined())

    @property
    def is_mixed(self) -> bool:
        """Whether two classes or more have weight, so that there is something to learn."""
        return bool(np.count_nonzero(self.class_counts) > 1)

    def contains(self, bucket: np.ndarray) -> np.ndarray:
        """Whether each of these buckets is here."""
        member = np.zeros(_N_BUCKETS, bool)
        member[self.buckets] = True
        return member.take(bucket)

    def fingerprint(self) -> int:
        """A 64-bit digest of every rank's rows that does not depend on how they are shared out."""
        columns = [each for each in (self.codes, self.target, self.given_weight, self.groups) if each is not None]

        def work(rows: slice) -> int:
            labels = row_keys(np.column_stack([each[rows] for each in columns]))
            return int((row_keys(self.X[rows]) * (labels | 1) + labels).sum())

        return self.team.sum(work, len(self.codes), rows_per_block(self.X)) % 2**64

    def split(self, start: float, stop: float) -> tuple[Rows, Rows]:
        """The rows between these shares of a fixed stratified order, and the rest."""
        first = round(start * len(self.buckets))
        last = max(first + 1, round(stop * len(self.buckets)))
        rest = np.concatenate([self.buckets[:first], self.buckets[last:]])
        return self.part(self.buckets[first:last]), self.part(rest)

    def part(self, buckets: np.ndarray) -> Rows:
        """The rows of these buckets."""
        return self if buckets is self.buckets else dataclasses.replace(self, buckets=buckets)

    def sample(self, count: float = np.inf) -> Sample:
        """About `count` rows, or all if there are no more.

        Rows are drawn in proportion to weight, and each class gets an equal share, so a rare one is not lost.
        """
        counts, rate = self.class_counts, np.zeros((_N_BUCKETS, self.n_classes))
        share = class_share(counts, count)
        rate[self.buckets] = np.where(share < counts, share / np.maximum(self.class_weights, 1e-300), 1e300)

        columns = _in_order(self.order, self.codes, self.weight, self.bucket)

        def draw(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            index, weight = (np.empty(rows.stop - rows.start, np.int64), np.empty(rows.stop - rows.start, np.float32))
            n_drawn = draw_rows(*columns, rate, self.seed, rows.start, index, weight)
            return index[:n_drawn].copy(), weight[:n_drawn].copy()

        index, weight = map(np.concatenate, zip(*self.team.map(draw, len(self.codes), _DRAW_BLOCK)))
        return Sample(self, index if self.order is None else self.order[index], weight)


def _deal_rows(
    codes: np.ndarray, weight: np.ndarray, n_classes: int, order: np.ndarray | None, seed: int, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's bucket, and the census."""
    bucket, (codes, weight) = np.empty(len(codes), np.uint8), _in_order(order, codes, weight)

    def deal(rows: slice) -> np.ndarray:
        census = np.zeros((_N_BUCKETS, n_classes, 2))
        assign_buckets(codes[rows], weight[rows], seed + rows.start, bucket[rows], census)
        return census

    census = team.sum(deal, len(codes), _DRAW_BLOCK)
    if order is not None:
        bucket[order] = bucket.copy()
    return bucket, census


def _deal_groups(groups: np.ndarray, codes: np.ndarray, weight: np.ndarray, seed: int, team: Team) -> np.ndarray:
    """Each row's bucket. Groups are dealt in the order of their mean code, which stratifies them."""
    size = max(team.gather(groups.max(initial=0))) + 1
    mass, sums = team.total(np.array([np.bincount(groups, each, size) for each in (weight, weight * codes)]))
    means = np.divide(sums, mass, out=np.full(size, np.inf), where=mass > 0).astype(np.float32)
    order = np.lexsort((np.random.default_rng(seed).random(size), means))
    return _deal_rows(np.zeros(size, np.int16), _UNWEIGHTED, 1, order, seed, team.alone())[0][groups]


def _census(bucket: np.ndarray, codes: np.ndarray, weight: np.ndarray, n_classes: int) -> np.ndarray:
    cells = bucket.astype(np.intp) * n_classes + codes
    columns = [np.bincount(cells, each, _N_BUCKETS * n_classes) for each in (weight > 0, weight)]
    return np.column_stack(columns).reshape(_N_BUCKETS, n_classes, 2)


def _in_order(order: np.ndarray | None, *columns: np.ndarray) -> list[np.ndarray]:
    return [each if order is None or not len(each) else each[order] for each in columns]
