"""A second opinion for classes that are not linear: extremely randomised trees, each on half of the buckets."""

import numpy as np
lazy from sklearn.tree import ExtraTreeClassifier

from ..data.rows import Rows, Sample
from ..data.storage import Matrix, dense, rows_per_block

# So that a wrong label does not get a leaf of its own.
_LEAF_ROWS = 3


class Forest:
    """The trees of a pair learn from opposite halves, so one of them has not seen any given row."""

    def __init__(self, sample: Sample, n_pairs: int) -> None:
        self._rows = rows = sample.source
        self._quantiles = np.sort(dense(rows.pilot.X).T, axis=1)
        ranks, bucket = self._ranks(sample.block(slice(None))), rows.bucket[sample.index]

        def grow(number: int) -> tuple[Rows, ExtraTreeClassifier] | None:
            rng = np.random.default_rng([rows.seed, number // 2])
            half = rows.part(np.split(rng.permutation(rows.buckets), 2)[number % 2])
            if not (seen := half.contains(bucket)).any():
                return None
            tree = ExtraTreeClassifier(min_samples_leaf=_LEAF_ROWS, random_state=rng.integers(2**31))
            return half, tree.fit(ranks[seen], sample.codes[seen], sample.weight[seen], check_input=False)

        self._trees = list(filter(None, rows.team.each(grow, range(2 * n_pairs))))

    def _ranks(self, block: Matrix) -> np.ndarray:
        """Cuts are drawn evenly over a column's range, which a long tail or a wild cell would spoil."""
        return np.array(list(map(np.searchsorted, self._quantiles, dense(block).T))).T.astype(np.float32, "C")

    def chances(self, index: np.ndarray) -> np.ndarray:
        """Of these rows, from the trees that did not see their buckets."""
        rows = self._rows

        def work(some: slice) -> np.ndarray:
            ranks, bucket = self._ranks(rows.X[index[some]]), rows.bucket[index[some]]
            totals = np.zeros((len(ranks), rows.n_classes))
            for half, tree in self._trees:
                unseen = np.flatnonzero(~half.contains(bucket))
                totals[np.ix_(unseen, tree.classes_)] += tree.tree_.predict(ranks[unseen])
            return 2 * totals / len(self._trees)

        return np.concatenate(rows.team.map(work, len(index), min(rows_per_block(rows.X), 4096)))
