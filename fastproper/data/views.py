"""Which coordinates suit a table."""

from collections.abc import Iterator

import numpy as np

from .coordinates import Coordinates
from .rows import Rows
from .scaling import fit_scaling
from .spreads import pilot
from .storage import dense
from .whitening import fit_whitening

# Full whitening costs rows times columns squared, which beyond this is more than the passes that it saves.
_MAX_WHITE_COLUMNS = 1024
# Sparse rows are whitened in dense blocks if they have this few columns, or this share of non-zeros.
_FEW_COLUMNS, _DENSE_ENOUGH = 128, 1 / 16
# Columns may share a unit if there are this many, and nearly all have ranges within this factor of the median.
_LEAST_ALIKE, _ALIKE_RANGE = 30, 10.0
# Standard deviations within this factor of each other make the two ridges one.
_SAME_DEVIATION = 1.5


def fit_views(rows: Rows) -> Iterator[Coordinates]:
    """Coordinates whose ridge sees standardised columns; then, if they may share a unit, ones that keep it.

    Standardising magnifies rare words and border pixels.
    """
    n_features = rows.X.shape[1]
    is_dense = n_features <= _FEW_COLUMNS or rows.n_values >= _DENSE_ENOUGH * rows.count * n_features
    if is_dense and n_features <= min(_MAX_WHITE_COLUMNS, max(rows.count / 2, _LEAST_ALIKE)):
        yield (whitening := fit_whitening(rows))
        if _share_a_unit(rows):
            yield whitening.in_common_units()
    else:
        yield fit_scaling(rows, common=False)
        if _share_a_unit(rows):
            yield fit_scaling(rows, common=True)


def _share_a_unit(rows: Rows) -> bool:
    """Whether the columns' ranges are alike, though their deviations are not."""
    if rows.X.shape[1] < _LEAST_ALIKE:
        return False
    X = pilot(rows).astype(np.float64)
    ranges = dense(X.max(axis=0)).ravel() - dense(X.min(axis=0)).ravel()
    varying = np.flatnonzero(ranges)
    if len(varying) < _LEAST_ALIKE or np.quantile(ranges[varying], 0.99) > _ALIKE_RANGE * np.median(ranges[varying]):
        return False
    X = X[:, varying] / ranges.max()
    least, most = np.quantile((X * X).mean(axis=0) - X.mean(axis=0) ** 2, [0.05, 0.95])
    return rows.team.share(bool(most > _SAME_DEVIATION**2 * least))
