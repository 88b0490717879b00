"""Probabilities from held-out scores s: P(true class) = softmax(slope s + offsets), and then a flip of the label.

A steeper slope with flips fits a logistic curve almost as well as the truth, so flips must raise the likelihood by
more than chance would. They also absorb the rows that no linear model explains.
"""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.margins import predicted_codes
from ..data.rows import class_share
from ..kernels.chances import level_chances, shift_logits

# Steps, and the most rows for each class. Probabilities need few of either; the flip rates need more.
_QUICK, _THOROUGH = (15, 3000), (200, 10_000)
# In nats over all rows: a step that gains less is the last.
_LEAST_GAIN = 0.02
# Nats that a further parameter may gain by chance.
_BY_CHANCE = 2.0
# Scores that are enough to fit on, if they leave each class this many rows.
_ENOUGH_SCORES, _LEAST_ROWS_PER_CLASS = 300_000, 5
# In log-odds at the median lead of the best class over the next.
_STEEP_SLOPE = 5.0


@dataclass(frozen=True)
class Calibration:
    """`flip_rates[i, j]` is P(recorded = j | true = i). Scores of about `unit` are usual."""

    slope: float
    offsets: np.ndarray
    flip_rates: np.ndarray
    unit: float = 1.0

    @classmethod
    def certain(cls, n_classes: int) -> Calibration:
        """For a constant classifier, whose scores are 1 and -1."""
        return cls(40.0, np.zeros(n_classes), np.eye(n_classes))

    def in_log_odds(self, shifts: np.ndarray) -> Calibration:
        """The same probabilities, from the scores slope * (s + shifts), with one shift for each class."""
        return Calibration(1.0, self.offsets - self.slope * shifts, self.flip_rates, self.slope)

    def true_chances(self, scores: np.ndarray) -> np.ndarray:
        """P(true class), before the recorded label is seen."""
        odds = _odds(_class_scores(scores), self.slope, self.offsets)
        return np.divide(odds, odds.sum(axis=0), out=odds).T

    def log_chances(self, scores: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Of each of these recorded labels."""
        return np.log(np.sum(self.true_chances(scores) * self.flip_rates.T[codes], axis=1))

    def recorded_chances(self, scores: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """P(recorded label), made to peak at the class that the scores predict."""
        by_class, predicted = _class_scores(scores), predicted_codes(scores).astype(np.intp, copy=False)
        odds, plain = _odds(by_class, self.slope, self.offsets), _odds(by_class, 1 / self.unit, 0 * self.offsets)
        out = np.empty(by_class.shape[::-1]) if out is None else out
        level_chances(self.flip_rates.T @ odds, plain, predicted, out)
        return out


def _class_scores(scores: np.ndarray) -> np.ndarray:
    """Of shape (class, row). One score is the difference of two."""
    return np.ascontiguousarray(np.multiply.outer([-0.5, 0.5], scores) if scores.ndim == 1 else scores.T)


def _odds(scores: np.ndarray, slope: float, offsets: np.ndarray) -> np.ndarray:
    """softmax(slope scores + offsets) over the first axis, but with its largest entry 1."""
    logits = np.empty_like(scores)
    shift_logits(scores, float(slope), np.ascontiguousarray(offsets), logits)
    return np.exp(logits, out=logits)


class _Held(NamedTuple):
    """Held-out rows sorted by class, with float32 scores of shape (class, row)."""

    scores: np.ndarray
    codes: np.ndarray
    weight: np.ndarray


def calibrate(scores: np.ndarray, codes: np.ndarray, weight: np.ndarray, thorough: bool = False) -> Calibration:
    """The likeliest calibration without flips; or with them, if the labels are then clearly likelier.

    `thorough` is for an audit, whose flips must be believable: no class is taken to be mostly mislabelled.
    """
    n_classes = 2 if scores.ndim == 1 else scores.shape[1]
    n_steps, most = _THOROUGH if thorough else _QUICK
    shares = (np.bincount(codes, weight, n_classes) + 1) / (weight.sum() + n_classes)
    n_rows = n_classes * min(max(_ENOUGH_SCORES // n_classes**2, _LEAST_ROWS_PER_CLASS), most)
    kept, weight = _thinned(codes, weight, n_classes, n_rows)
    standard, unit = _standardised(_class_scores(scores[kept]).clip(-1e15, 1e15))
    held = _Held(standard, codes[kept], weight)

    def start(slope: float, offsets: np.ndarray, flips: float) -> Calibration:
        return Calibration(slope, offsets, (1 - flips) * np.eye(n_classes) + flips * shares)

    # So few flips that these rows could not show them. They bound the pull of a wild row.
    unseen = 2 / (len(codes) + 10)
    plain, plain_fit = _raise_likelihood(held, start(1.0, np.zeros(n_classes), unseen), n_steps)
    # Flips start from the mistakes among the surer half of the rows, and explain them in place of a gentle slope.
    is_sure = np.sum(standard > -1, axis=0) == 1
    missed = weight @ (is_sure & (standard[held.codes, np.arange(len(kept))] < 0)) / (weight @ is_sure + 1)
    most_flips = 0.5 if thorough else 0.9
    first_flips = min(max(missed / (1 - shares @ shares), unseen), most_flips)
    steep = start(max(2 * plain.slope, _STEEP_SLOPE), plain.offsets, first_flips)
    # Chance gains a few nats, as the rates are pooled among many classes. Unequal weights magnify that.
    by_chance = (_BY_CHANCE + (0 if thorough else min(n_classes, 10))) * (weight @ weight) / weight.sum()
    flipped, flipped_fit = _raise_likelihood(held, steep, n_steps, most_flips, plain_fit + by_chance)
    if thorough:
        # A class that gets another label as often as its own may as well overlap with that class.
        if (is_tied := np.sum(flipped.flip_rates > 0.49, axis=1) > 1).any():
            rates = np.where(is_tied[:, None], plain.flip_rates, flipped.flip_rates)
            flipped, flipped_fit = _raise_likelihood(held, dataclasses.replace(plain, flip_rates=rates), n_steps)
        # Scores that do not beat a constant show nothing, though any flips would suit them.
        plain_fit = max(plain_fit, weight @ np.log(shares[held.codes]) + _BY_CHANCE)
    best = flipped if flipped_fit - plain_fit > by_chance else plain
    return dataclasses.replace(best, slope=float(best.slope / unit))


def _raise_likelihood(
    held: _Held, start: Calibration, n_steps: int, most_flips: float = 0.0, wanted: float = -np.inf
) -> tuple[Calibration, float]:
    """Newton's steps for the slope and offsets, and with `most_flips` EM's for the flips.

    Returns the best point and its log posterior. The prior keeps the slope finite where no held-out row is wrong,
    and the offset of a class that has none. It gives up once the steps that are left cannot reach `wanted`.
    """
    (scores, codes, weight), point, flip_rates = held, np.append(start.slope, start.offsets), start.flip_rates
    present, firsts = np.unique(codes, return_index=True)
    counts, move, best, most = np.zeros(flip_rates.shape), np.zeros(len(point)), start, -np.inf
    for n_left in range(n_steps, 0, -1):
        slope, offsets = point[0], point[1:]
        prior = _odds(scores, slope, offsets)
        prior /= prior.sum(axis=0)
        posterior = prior * flip_rates.astype(np.float32).take(codes, axis=1)
        likelihood = posterior.sum(axis=0)
        total = float(weight @ np.log(likelihood, dtype=np.float64)) - np.log1p(slope) - offsets @ offsets / 2
        if total < most - _LEAST_GAIN:
            point = point - (move := move / 2)
            continue
        best, gain, most = Calibration(slope, offsets, flip_rates), total - most, total
        if gain < _LEAST_GAIN or total + n_left * gain < wanted:
            break
        posterior /= likelihood
        slopes = np.vstack([np.einsum("ki,ki->i", posterior - prior, scores), posterior - prior])
        if most_flips:
            counts[:, present] = np.add.reduceat(posterior * weight, firsts, axis=1)
            flip_rates = _flip_rates(counts, most_flips)
        # Doubt about the true class flattens the likelihood, which the rows' own slopes show and the softmax does not.
        gradient = slopes @ weight
        hessian = (slopes * weight) @ slopes.T if most_flips else _softmax_curvature(scores, prior, weight)
        hessian = hessian + np.diag(np.append(1 / (1 + slope) ** 2, np.ones(len(offsets))) + 1e-6 * hessian.diagonal())
        move = np.linalg.solve(hessian, gradient - np.append(1 / (1 + slope), offsets))
        # Far from the optimum a whole step overshoots. This also keeps the slope positive.
        move /= max(1.0, -move[0] / (0.6 * slope), move[0] / (2 * slope), np.abs(move[1:]).max() / max(2.0, slope))
        point = point + move
    return best, most


def _standardised(scores: np.ndarray) -> tuple[np.ndarray, float]:
    """Float32 scores less each row's best, in a unit: the median lead of the best class over the next."""
    scores = scores - scores.max(axis=0)
    leads = -np.partition(scores, -2, axis=0)[-2]
    unit = float(np.median(leads[leads > 0])) if leads.any() else 1.0
    return np.maximum(scores / unit, -1e4).astype(np.float32), unit


def _thinned(codes: np.ndarray, weight: np.ndarray, n_classes: int, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """About this many rows sorted by class, with the large classes cut short; and weights that make up for the cut."""
    order, counts = np.argsort(codes, kind="stable"), np.bincount(codes, minlength=n_classes)
    strides = np.maximum(np.ceil(counts / class_share(counts, n_rows)), 1).astype(np.intp)
    kept = np.concatenate([rows[::stride] for rows, stride in zip(np.split(order, np.cumsum(counts)), strides)])
    return kept, (weight[kept] * strides[codes[kept]]).astype(np.float32)


def _flip_rates(counts: np.ndarray, most_flips: float) -> np.ndarray:
    """From the expected weight of each true class under each label.

    They are shrunk towards flips that do not depend on the true class, the more the less the counts differ from that.
    """
    n_classes, totals = len(counts), counts.sum(axis=1, keepdims=True) + 1e-9
    into = (counts.sum(axis=0) - counts.diagonal() + 0.5 / n_classes) / (totals.sum() - totals[:, 0] + 1)
    plain = into + np.diag(np.maximum(1 - (into.sum() - into), 0.1) - into)
    plain /= plain.sum(axis=1, keepdims=True)
    dispersion = np.sum((counts - totals * plain) ** 2 / (totals * plain + 0.1)) / (n_classes * (n_classes - 1))
    strength = totals.mean() / max(dispersion - 1, 0.05)
    rates = (counts + strength * plain) / (totals + strength)
    kept = most_flips / np.maximum(1 - rates.diagonal(), most_flips)
    return kept[:, None] * rates + np.diag(1 - kept)


def _softmax_curvature(scores: np.ndarray, chances: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Minus the Hessian of a softmax's log likelihood, in the slope and then the offsets."""
    weighted, spread = chances * weight, scores - np.einsum("ki,ki->i", chances, scores)
    hessian = np.empty((len(scores) + 1, len(scores) + 1))
    hessian[1:, 1:] = np.diag(weighted.sum(axis=1)) - weighted @ chances.T
    weighted *= spread
    hessian[0, 0] = np.vdot(weighted, spread)
    hessian[0, 1:] = hessian[1:, 0] = weighted.sum(axis=1)
    return hessian
