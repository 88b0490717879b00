"""Probabilities from held-out scores s: P(true class) = softmax(slope s + offsets), and then a flip of the label.

The flips also absorb the rows that no linear model explains, so only their product is a calibrated probability.
"""

from dataclasses import dataclass

import numpy as np

from ..data.margins import predicted_codes
from ..kernels.chances import LEAST_EXPONENT, level_chances, shift_logits

# Steps, and the most rows of a class. Probabilities need few of either; the split between slope and flips needs more.
_QUICK, _THOROUGH = (10, 3000), (200, 10_000)
# In nats over all rows: a step that gains less is the last.
_LEAST_GAIN = 0.02
# Scores that are enough to fit on, if they leave each class this many rows.
_ENOUGH_SCORES, _LEAST_ROWS_PER_CLASS = 300_000, 3
_FIRST_SLOPE, _FIRST_FLIPS = 2.0, 0.08
# EM creeps along the valley where slope and flips trade off, so a step that keeps its way gains this share of the last.
_MOMENTUM = 0.7
_PILOT_ROWS = 200
# Keeps the slope and offsets finite where no held-out row is wrong.
_PRIOR = 0.01


@dataclass(frozen=True)
class Calibration:
    """`flip_rates[i, j]` is P(recorded = j | true = i)."""

    slope: float
    offsets: np.ndarray
    flip_rates: np.ndarray

    @classmethod
    def certain(cls, n_classes: int) -> "Calibration":
        """For a constant classifier, whose scores are 1 and -1."""
        return cls(40.0, np.zeros(n_classes), np.eye(n_classes))

    def true_chances(self, scores: np.ndarray) -> np.ndarray:
        """P(true class), before the recorded label is seen."""
        return _softmax(self.slope * _by_class(scores) + self.offsets[:, None]).T

    def recorded_chances(self, scores: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """P(recorded label), made to peak at the class that the scores predict."""
        by_class = np.multiply.outer([-0.5, 0.5], scores) if scores.ndim == 1 else np.ascontiguousarray(scores.T)
        logits, plain = np.empty(by_class.shape), np.empty(by_class.shape, np.float32)
        predicted, out = np.empty(len(scores), np.int64), np.empty(by_class.shape[::-1]) if out is None else out
        shift_logits(by_class, float(self.slope), self.offsets, logits, plain, predicted)
        if scores.ndim == 1:
            predicted[:] = predicted_codes(scores)  # a tie goes to the second class
        level_chances(self.flip_rates.T @ np.exp(logits, out=logits), np.exp(plain, out=plain), predicted, out)
        return out


def _by_class(scores: np.ndarray) -> np.ndarray:
    """Finite scores of shape (class, row). One score is the difference of two."""
    return np.clip(np.multiply.outer([-0.5, 0.5], scores) if scores.ndim == 1 else scores.T, -1e15, 1e15, order="C")


def _softmax(logits: np.ndarray) -> np.ndarray:
    """Over the first axis, in place."""
    logits -= logits.max(axis=0)
    np.exp(np.maximum(logits, LEAST_EXPONENT, out=logits), out=logits)
    logits /= logits.sum(axis=0)
    return logits


def calibrate(scores: np.ndarray, codes: np.ndarray, weight: np.ndarray, thorough: bool = False) -> Calibration:
    """Raise the likelihood of the recorded labels by EM, with a Newton step for the slope and offsets."""
    n_classes = 2 if scores.ndim == 1 else scores.shape[1]
    n_steps, most = _THOROUGH if thorough else _QUICK
    kept, weight = _thinned(codes, weight, n_classes, most)
    codes, (standard, centre, unit) = codes[kept], _standardised(_by_class(scores[kept]))
    present, firsts = np.unique(codes, return_index=True)
    shares = (np.bincount(codes, weight, n_classes) + 1) / (weight.sum() + n_classes)
    slope, offsets = _FIRST_SLOPE, np.log(shares)
    flip_rates = (1 - _FIRST_FLIPS) * np.eye(n_classes) + _FIRST_FLIPS * shares
    counts, last, last_move = np.zeros((n_classes, n_classes)), -np.inf, np.zeros(n_classes + 1)
    for _ in range(n_steps):
        prior = _softmax(np.float32(slope) * standard + offsets.astype(np.float32)[:, None])
        posterior = prior * flip_rates.astype(np.float32).take(codes, axis=1)
        likelihood = posterior.sum(axis=0)
        total = float(weight @ np.log(likelihood, dtype=np.float64))
        if abs(total - last) < _LEAST_GAIN:
            break
        posterior *= weight / likelihood
        counts[:, present], last = np.add.reduceat(posterior, firsts, axis=1), total
        flip_rates, move = _flip_rates(counts), _newton_move(standard, prior, posterior, weight)
        if move @ last_move > 0:
            move += _MOMENTUM * last_move
        # Far from the optimum a whole step overshoots. This also keeps the slope positive.
        move /= max(1.0, abs(move[0]) / (0.6 * slope), np.abs(move[1:]).max() / max(2.0, slope))
        slope, offsets, last_move = slope + move[0], offsets + move[1:], move
    return Calibration(float(slope / unit), offsets - slope * centre / unit, flip_rates)


def _standardised(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Float32 scores, less each class's centre and over one unit. Quantiles, since a wild row has wild scores."""
    some = scores[:, :: 1 + scores.shape[1] // _PILOT_ROWS]
    centre = np.median(some, axis=1)
    distances = np.abs(some - centre[:, None])
    unit = float(np.quantile(distances[distances > 0], 0.68)) if distances.any() else 1.0
    return np.clip((scores - centre[:, None]) / unit, -1e4, 1e4).astype(np.float32), centre, unit


def _thinned(codes: np.ndarray, weight: np.ndarray, n_classes: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows sorted by class, with the large classes cut short; and weights that make up for the cut."""
    order, counts = np.argsort(codes, kind="stable"), np.bincount(codes, minlength=n_classes)
    most = min(max(_ENOUGH_SCORES // n_classes**2, _LEAST_ROWS_PER_CLASS), most)
    strides = np.maximum(-(-counts // most), 1)
    kept = np.concatenate([rows[::stride] for rows, stride in zip(np.split(order, np.cumsum(counts)), strides)])
    return kept, (weight[kept] * strides[codes[kept]]).astype(np.float32)


def _flip_rates(counts: np.ndarray) -> np.ndarray:
    """From the expected weight of each true class under each label.

    They are shrunk towards flips that do not depend on the true class, the more the less the counts differ from that.
    """
    n_classes, totals = len(counts), counts.sum(axis=1, keepdims=True) + 1e-9
    into = (counts.sum(axis=0) - counts.diagonal() + 0.5 / n_classes) / (totals.sum() - totals[:, 0] + 1)
    plain = into + np.diag(np.maximum(1 - (into.sum() - into), 0.1) - into)
    plain /= plain.sum(axis=1, keepdims=True)
    dispersion = np.sum((counts - totals * plain) ** 2 / (totals * plain + 0.1)) / (n_classes * (n_classes - 1))
    strength = totals.mean() / max(dispersion - 1, 0.05)
    return (counts + strength * plain) / (totals + strength)


def _newton_move(scores: np.ndarray, prior: np.ndarray, posterior: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For the slope, then the offsets, of a softmax regression on the weighted posterior."""
    weighted, spread = prior * weight, scores - np.einsum("ki,ki->i", prior, scores)
    hessian = np.empty((len(scores) + 1, len(scores) + 1))
    hessian[1:, 1:] = np.diag(weighted.sum(axis=1)) - weighted @ prior.T
    gradient = np.append(np.vdot(posterior, spread), posterior.sum(axis=1) - weighted.sum(axis=1))
    weighted *= spread
    hessian[0, 0] = np.vdot(weighted, spread)
    hessian[0, 1:] = hessian[1:, 0] = weighted.sum(axis=1)
    return np.linalg.solve(hessian + (_PRIOR + 1e-6 * hessian.diagonal()) * np.eye(len(hessian)), gradient)
