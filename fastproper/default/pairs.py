"""Algorithm 1 for many classes: on the pairs that a softmax fit confuses most."""

import numpy as np

from ..data.coordinates import Coordinates
from ..data.margins import predicted_codes
from ..paper.algorithm1 import Algorithm1Fit, Settings, learn_halfspace
from ..validation.folds import TIE, Candidate, Folds, z_score

# A pair that traps a descent is among the most confused, and each costs a whole Algorithm 1.
_N_PAIRS = 3


def confused_pairs(folds: Folds, candidate: Candidate) -> list[tuple[int, int]]:
    """The pairs of classes with the most held-out mistakes between them."""
    n_classes, predicted = folds.rows.n_classes, predicted_codes(folds.scores(candidate.planes))
    low, high = np.minimum(predicted, folds.codes), np.maximum(predicted, folds.codes)
    confusion = np.bincount(low * n_classes + high, folds.weight, n_classes**2).reshape(n_classes, -1)
    present = np.flatnonzero(folds.training[0].class_counts)
    pairs = present[np.column_stack(np.triu_indices(len(present), 1))]
    ranked = pairs[np.argsort(-confusion[pairs[:, 0], pairs[:, 1]], kind="stable")]
    return [(first, second) for first, second in ranked[:_N_PAIRS].tolist()]


def learn_pairs(
    folds: Folds, coordinates: Coordinates, logistic: Candidate, settings: Settings
) -> tuple[list[np.ndarray], list[Algorithm1Fit]]:
    """The softmax plane with each pair's boundary that is clearly better than its own, if any is; and their fits."""
    spliced, scores = logistic.planes[0].copy(), folds.scores(logistic.planes)
    gap, fits, replaced = np.linalg.norm(spliced[:-1], axis=0).max(), [], set[int]()
    for first, second in confused_pairs(folds, logistic):
        if replaced & {first, second}:
            continue
        fits.append(learn_halfspace(folds.training[0].pair(first, second), coordinates, settings))
        plane, among = fits[-1].planes[0], np.isin(folds.codes, (first, second))
        sides = scores[:, second] - scores[:, first], folds.scores(folds.everywhere(plane))
        before, after = (among & ((side >= 0) != (folds.codes == second)) for side in sides)
        if z_score(folds.weight * (folds.fold == 0), before, after, folds.groups) > TIE:
            # The heavier class moves less, and so keeps more of its other boundaries.
            share = np.average(folds.codes[among] == second, weights=folds.weight[among])
            middle = (1 - share) * spliced[:, first] + share * spliced[:, second]
            spliced[:, first], spliced[:, second] = middle - share * gap * plane, middle + (1 - share) * gap * plane
            replaced |= {first, second}
    return [spliced] if replaced else [], fits
