"""Pairs of nearly equal columns whose difference tells the classes apart. A ridge would hide it."""

import numpy as np

from ..data.recoding import Twin
from ..data.rounding import EPS, TIE_ROUNDINGS, rounding
from ..data.rows import Rows
from .association import MAX_EXAMINED, beyond_chance, chi_square, labelled_sample

# A difference that is less than this many times narrower than its column is learnt as it is.
_LEAST_GAIN = 3.0
# Such twins lie on the same side of their medians in about 90% of rows.
_LEAST_AGREEMENT = 0.85
_N_SORTS = 16


def find_twins(every: Rows, training: Rows, taken: set[int]) -> list[Twin]:
    """Twins with no column in common, and none in `taken`. Only the labels of `training` are seen."""
    pilot = every.pilot
    pairs = pilot.columns[_similar_pairs(pilot.values > pilot.ordered[:, [pilot.ordered.shape[1] // 2]])]
    if not len(pairs):
        return []
    given, codes = labelled_sample(training, pairs.ravel())
    with np.errstate(all="ignore"):  # a column that is constant here gives NaN, and fails the tests
        centred = given.T - given.mean(axis=0, dtype=np.float64)[:, None]
        scale = np.abs(centred).max(axis=1)
        x, other = centred[0::2] / scale[0::2, None], centred[1::2] / scale[1::2, None]
        slope = np.sum(x * other, axis=1) / np.sum(other**2, axis=1)
        difference = np.nan_to_num(x - slope[:, None] * other)
        ratios, gains = slope * scale[0::2] / scale[1::2], x.std(axis=1) / difference.std(axis=1)
        blur = TIE_ROUNDINGS * (rounding(given) + EPS * np.abs(given)).mean(axis=0) / scale
        is_twin = (gains > _LEAST_GAIN) & (difference.std(axis=1) > blur[0::2] + blur[1::2])
        # A difference that says less than the columns themselves is not worth a change.
        least = np.maximum(beyond_chance(every.n_classes), chi_square(other, codes))
    evidence = chi_square(difference, codes)
    twins, taken = [], set(taken)
    for k in sorted(np.flatnonzero(is_twin & (evidence > least)), key=lambda k: -evidence[k]):
        if taken.isdisjoint(pair := pairs[k].tolist()):
            twins.append(Twin(pair[0], pair[1], float(ratios[k]), float(gains[k])))
            taken.update(pair)
    return every.team.share(twins)


def _similar_pairs(sides: np.ndarray) -> np.ndarray:
    """Pairs of these rows of bits that nearly agree, or nearly disagree, in time about linear in their number.

    Sorted by a few of their bits, two such rows are often neighbours.
    """
    usable, n_bits = np.flatnonzero(sides.mean(axis=1) > 0.25), sides.shape[1]
    bits = sides[usable][:, np.random.default_rng(0).integers(n_bits, size=(_N_SORTS, 32))]
    keys = np.ascontiguousarray(np.packbits(bits ^ bits[:, :, :1], axis=2)).view(">u4")[:, :, 0]
    order, packed = np.argsort(keys, axis=0), np.packbits(sides[usable], axis=1)
    codes = np.unique(np.maximum(order[1:], order[:-1]) * len(usable) + np.minimum(order[1:], order[:-1]))
    later, earlier = np.divmod(codes, max(len(usable), 1))
    agreement = 0.5 + np.abs(np.bitwise_count(packed[later] ^ packed[earlier]).sum(axis=1) / n_bits - 0.5)
    best = np.argsort(-agreement, kind="stable")[: min(MAX_EXAMINED, np.count_nonzero(agreement > _LEAST_AGREEMENT))]
    return usable[np.column_stack([later[best], earlier[best]])]
