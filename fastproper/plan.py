"""What the default learner does with a table of a given size. Every rule that chooses among its steps is here."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from .limits import KEPT_VALUES

N_FOLDS = 5
# Each width is 0.6 of the last: narrow enough to gain, wide enough to hold the last plane's error.
WIDTHS = tuple(0.5 * 0.6**k for k in range(13))

# Whitening costs rows times columns squared, which beyond this is more than the passes that it saves.
_MAX_WHITE_COLUMNS = 1024
# Wide rows with a smaller share of non-zeros are faster to read as CSR.
_SPARSE_DENSITY = 1 / 16
# So few columns are whitened whatever the rows, and every column of theirs has its own unit.
FEW_COLUMNS = 30
# Passes over more values than this wait for memory, and gain from 16 bits.
_CACHED_VALUES = 1 << 22
# The root mean square of a value's relative error in 16 bits.
ROUNDING_ERROR = 1.7e-3
# Up to this many rows are sorted, so that their order does not matter. Beyond, it matters little.
MAX_SORTED_ROWS = 10_000
# Below this many rows, or groups if there are any, none can be spared for an error estimate.
_LEAST_ROWS_FOR_ESTIMATE, _LEAST_GROUPS = 1000, 50
# Held-out rows: enough to tell candidates apart, and the most that are worth scoring.
_ENOUGH_HELD_ROWS, _MAX_HELD_ROWS = 10_000, 100_000
# Further folds are run while they pass over this many values in all. A weight and a sparse value cost more.
_FOLD_BUDGET, _WEIGHT_COST, _SPARSE_COST = 4e6, 10, 4
# Rows for each weight. At the first figure sampling noise costs about 0.02 points. Down to the second, fewer rows
# are used rather than loading them from X on every pass.
_ENOUGH_ROWS, _FEWEST_ROWS = 10_000, 3000
# Starts are compared on this many rows, and this many more for each weight.
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_WEIGHT = 12_000, 120
# With more values than this in that sample, only the best starts are followed.
_MULTISTART_VALUES = 2e6
# With this many rows for each weight a ridge hardly matters.
_AMPLE_ROWS = 300
# With fewer rows than these for each weight, a fit flatters the rows that it has seen; and can memorise wrong labels.
_SOME_ROWS, _FEW_ROWS = 30, 5
# Two classes and this few columns start from scikit-learn's ridge. Wrong labels would raise it, and spoil the start.
_TABLE_COLUMNS = 100
# Other ridge searches start from this for each column, which expects scores of variance 1/3.
_FIRST_RIDGE = 3.0
# Widths below this many times columns over rows only fit noise.
_LEAST_WIDTH = 1.5
# "auto" keeps up to this many columns. With this many rows for each weight, useless ones cost too little to search.
_MAX_SELECTED, _SELECTING_ROWS = 100, 100
# With fewer values than this, the L1 regression would take over a tenth of the fit, and its starts add nothing.
_L1_VALUES = 2.5e6
# A screen looks at this many rows, and this many more for each term that it estimates.
_SCREEN_ROWS, _SCREEN_ROWS_PER_TERM = 20_000, 25
# More columns than this are words or embeddings, where trees lose. Their trial reads at most so many values.
_FOREST_COLUMNS, _TRIAL_VALUES = 250, 100_000
# A forest learns from at most this many rows times classes. Its nodes take about 150 bytes for each.
_LEAF_VALUES = 1_000_000


@dataclass(frozen=True)
class Plan:
    """The steps of one fit.

    coordinates: "whitened" by a square rotation, or "scaled" column by column.
    storage: of the rows that descents read: "sparse", "float32", or "bfloat16" where noise hides the rounding.
    n_folds, fold_share: how many parts are held out in turn, and the share of the rows in each.
    n_rows, n_multistart_rows: the rows that a descent uses, and those on which starts are compared.
    first_ridge, tunes_ridge: where the search for a ridge starts, and whether it starts high and tries a common unit.
    schedule: the losses: falling "widths", rising "powers", or "early powers" that rise before the ridge falls.
    n_widths: how many of `WIDTHS` the rows support.
    n_starts: how many starts enter at the first, the third and the fifth width.
    starts_overfit: whether rows are so few that only the first fold, which starts have not seen, may judge them.
    compares_likelihood: whether a logistic fit that ties in mistakes wins by making the labels likelier.
    n_selected: the most columns that a search for few may keep, or 0 for no search.
    runs_l1: whether Algorithm 1's starts come from the L1 regression, as well as from least squares.
    """

    coordinates: str
    storage: str
    n_folds: int
    fold_share: float
    n_rows: int
    n_multistart_rows: int
    first_ridge: float
    tunes_ridge: bool
    schedule: str
    n_widths: int
    n_starts: tuple[int, ...]
    starts_overfit: bool
    compares_likelihood: bool
    n_selected: int
    runs_l1: bool

    def __str__(self) -> str:
        return (
            f"{self.coordinates} {self.storage} rows, {self.n_folds} fold(s), "
            f"starts on {self.n_multistart_rows:,} rows, {self.schedule} on {self.n_rows:,}"
        )


def plan_fit(
    shape: tuple[int, int],
    n_classes: int,
    density: float | None = None,
    *,
    whiten: bool = False,
    every_fold: bool = False,
    max_features: int | str | None = None,
) -> Plan:
    """The plan for this many weighted rows and columns. `density` is the share of non-zeros if X is sparse.

    `whiten` insists on whitened coordinates. With `every_fold`, each row is held out once.

    >>> print(plan_fit((1_000_000, 20), 2))
    whitened float32 rows, 1 fold(s), starts on 14,520 rows, widths on 210,000
    """
    n_given, n_features = shape
    size = n_features + 1
    n_weights = size * (n_classes - 1)
    rows_per_weight = n_given / n_weights

    is_white = whiten or n_features <= min(_MAX_WHITE_COLUMNS, max(n_given / 2, FEW_COLUMNS))
    n_rows = min(n_given, max(_FEWEST_ROWS * n_weights, min(0.95 * KEPT_VALUES / size, _ENOUGH_ROWS * n_weights)))
    n_sample: float = _SAMPLE_ROWS + _SAMPLE_ROWS_PER_WEIGHT * n_weights
    n_sample = n_sample if 2 * n_sample < n_rows else n_rows
    has_bfloat16 = n_classes == 2 and n_rows * size > _CACHED_VALUES and hides_rounding(size, n_rows)

    value_cost = _SPARSE_COST if density is not None and is_read_sparse(n_features, density) else 1
    fold_cost = value_cost * n_given * values_per_row(n_features, density) + _WEIGHT_COST * n_weights
    n_folds = min(N_FOLDS, math.ceil(N_FOLDS * _ENOUGH_HELD_ROWS / n_given), int(_FOLD_BUDGET / fold_cost)) or 1

    has_widths = is_white and n_classes == 2
    tunes_ridge = rows_per_weight < _AMPLE_ROWS and (n_classes > 2 or n_features > _TABLE_COLUMNS)
    if isinstance(max_features, str):
        # On a large sparse table the search would double the fit, and rare useless columns cost little.
        is_large_and_sparse = density is not None and is_read_sparse(n_features, density) and n_given > _MAX_HELD_ROWS
        may_gain = n_features > FEW_COLUMNS and rows_per_weight < _SELECTING_ROWS and not is_large_and_sparse
        n_selected = min(n_features // 2, _MAX_SELECTED) * may_gain
    else:
        n_selected = max_features if max_features is not None and max_features < n_features else 0
    return Plan(
        coordinates="whitened" if is_white else "scaled",
        storage="sparse" if density is not None else "bfloat16" if has_bfloat16 else "float32",
        n_folds=N_FOLDS if every_fold else n_folds,
        fold_share=1 / N_FOLDS if every_fold else min(1 / N_FOLDS, _MAX_HELD_ROWS / n_given),
        n_rows=int(n_rows),
        n_multistart_rows=int(n_sample),
        first_ridge=_FIRST_RIDGE * size if tunes_ridge else 1.0,
        tunes_ridge=tunes_ridge,
        schedule="widths" if has_widths else "early powers" if rows_per_weight < _FEW_ROWS else "powers",
        n_widths=sum(width * rows_per_weight >= _LEAST_WIDTH for width in WIDTHS) * has_widths,
        n_starts=((3, 7, 4) if n_sample * size < _MULTISTART_VALUES else (2, 2)) * has_widths,
        starts_overfit=rows_per_weight < _SOME_ROWS,
        # Among many columns the slopes are rough anyway, and sharper losses gain more than validation shows.
        compares_likelihood=not tunes_ridge or n_features <= FEW_COLUMNS,
        n_selected=n_selected,
        runs_l1=n_given * values_per_row(n_features, density) > _L1_VALUES,
    )


class ScreenPlan(NamedTuple):
    """Algorithm 1's look for directions: up to `degree` on `n_rows`, by a whole tensor or by passes. Where a linear
    fit is poor, passes look up to `top_degree` on `n_thorough_rows`."""

    has_tensor: bool
    degree: int
    n_rows: int
    top_degree: int
    n_thorough_rows: int


def plan_screen(n_given: int, rank: int) -> ScreenPlan:
    """For rows of this many coordinates. Degree k shows nothing below about rank^(k/2) rows.

    >>> plan_screen(50_000, 100)
    ScreenPlan(has_tensor=False, degree=2, n_rows=22525, top_degree=4, n_thorough_rows=50000)
    """
    has_tensor = rank <= FEW_COLUMNS
    # The gradient of a polynomial of each degree has this many coefficients for each coordinate.
    n_terms = {degree: math.comb(rank + degree - 1, degree - 1) for degree in range(1, 3 + has_tensor)}
    degree = max((degree for degree, count in n_terms.items() if n_given >= _FEW_ROWS * count), default=1)
    top_degree = sum(n_given >= _AMPLE_ROWS + rank ** (degree / 2) for degree in (1, 2, 3, 4))
    n_rows = min(n_given, _SCREEN_ROWS + _SCREEN_ROWS_PER_TERM * n_terms[degree])
    n_thorough_rows = min(n_given, _SCREEN_ROWS + _SCREEN_ROWS_PER_TERM * rank**2)
    return ScreenPlan(has_tensor, degree, n_rows, top_degree, n_thorough_rows)


def plan_forest(shape: tuple[int, int], n_classes: int) -> tuple[int, int]:
    """The rows on which an audit tries a few trees, and those for a whole forest. Zeros mean no forest.

    >>> plan_forest((1_000_000, 20), 2), plan_forest((10_000, 384), 2)
    ((3000, 40000), (0, 0))
    """
    n_given, n_features = shape
    if n_features > _FOREST_COLUMNS:
        return 0, 0
    return min(n_given, 3000, _TRIAL_VALUES // n_features), min(n_given, 40_000, _LEAF_VALUES // n_classes)


def hides_rounding(size: int, n_rows: float, finest: float = 1.0) -> bool:
    """Whether sampling noise outweighs rounding to 16 bits, where the least variance of a direction is `finest`.

    Even clean labels leave a plane's scores uncertain by about size / n_rows.
    """
    return ROUNDING_ERROR / math.sqrt(finest) < size / n_rows


def is_read_sparse(n_features: int, density: float) -> bool:
    """Whether a table is too wide to whiten and so empty that it is fitted as CSR, however it is given."""
    return n_features > _MAX_WHITE_COLUMNS and density < _SPARSE_DENSITY


def values_per_row(n_features: int, density: float | None) -> float:
    """What a pass costs. It is the same for the dense and the sparse form of a table, and so is the plan."""
    return 1 + n_features * (density if density is not None and is_read_sparse(n_features, density) else 1)


def estimate_share(n_rows: int, n_groups: int | None = None) -> float:
    """The share of the rows that is set aside for the error estimate. Of few groups it takes up to a fifth."""
    if n_groups is None:
        return min(0.1, _MAX_HELD_ROWS / n_rows) if n_rows >= _LEAST_ROWS_FOR_ESTIMATE else 0.0
    return min(max(0.1, 20 / n_groups), 0.2, _MAX_HELD_ROWS / n_groups) if n_groups >= _LEAST_GROUPS else 0.0


def probe_rows(n_features: int) -> int:
    """Rows that are enough for a side fit, which only decides how to treat a column."""
    return 4500 + 40 * n_features
