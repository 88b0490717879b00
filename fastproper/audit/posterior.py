"""What the recorded labels show: calibrated scores that did not see each row's own label, and Bayes' rule."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.margins import predicted_codes
from ..data.rows import Rows, Sample
from ..default.calibration import Calibration, calibrate
from ..plan import plan_forest
from ..validation.folds import CLEAR
from .annotators import Answers, weigh_answers
from .forest import Forest
from .linear import Features, linear_scores

# Another model's chance counts as at least this much, shared among the classes.
_FLOOR = 0.01
# The linear model's share in a mix with another that explains as much.
_LINEAR_SHARE = 0.3
# Of the rows. Where classes only overlap, near ties suggest fewer flips than this.
_EXCUSED_SHARE = 0.05
# Pairs of trees in a trial, and in a forest.
_TRIAL_PAIRS, _N_PAIRS = 3, 32
# The classifier and the annotators' confusions are fitted in turn this many times.
_N_TURNS = 2


class Evidence(NamedTuple):
    """Arrays of shape (row, class): the `prior` chance of each true class, before the row's own labels are seen; the
    `likelihood` of those labels under each; and the chances by `others` among the models.

    `predicted` holds the held-out predictions, if there is a model. `opinions` names the models behind the prior.
    """

    prior: np.ndarray
    likelihood: np.ndarray
    flip_rates: np.ndarray | None = None
    predicted: np.ndarray | None = None
    opinions: tuple[str, ...] = ()
    others: Sequence[np.ndarray] = ()
    features: Features | None = None

    @property
    def chances(self) -> np.ndarray:
        """P(true class) for each row."""
        chances = self.prior * self.likelihood + 1e-300
        return np.divide(chances, chances.sum(axis=1, keepdims=True), out=chances)


class Models(NamedTuple):
    """Another model's `probabilities`; whether to try a `forest`, and to keep the `others`; and a limit on columns."""

    probabilities: np.ndarray | None
    forest: bool
    others: bool
    max_features: int | str | None


class _Opinion(NamedTuple):
    """Held-out scores from the named models, their calibration, and the log chance of each recorded label."""

    names: tuple[str, ...]
    scores: np.ndarray
    calibration: Calibration
    log_chances: np.ndarray

    @classmethod
    def of(cls, names: tuple[str, ...], scores: np.ndarray, rows: Rows) -> _Opinion:
        sample = rows.sample()
        calibration = calibrate(scores[sample.index], sample.codes, sample.weight.astype(np.float64), thorough=True)
        return cls(names, scores, calibration, calibration.log_chances(scores, rows.codes))

    @classmethod
    def of_chances(cls, name: str, chances: np.ndarray, rows: Rows) -> _Opinion:
        scores = np.log(chances + _FLOOR / rows.n_classes)
        return cls.of((name,), scores[:, 1] - scores[:, 0] if rows.n_classes == 2 else scores, rows)

    @property
    def chances(self) -> np.ndarray:
        return self.calibration.true_chances(self.scores)


def weigh_labels(rows: Rows, models: Models) -> Evidence:
    """For the rows of one process, which have no columns if there are only another model's `probabilities`."""
    heard, features, others, probabilities = [], None, [], models.probabilities
    if rows.X.shape[1]:
        rows, options, logistic, features = linear_scores(rows, models.max_features)
        with rows.team.stage("calibration"):
            heard.append(_likeliest([_Opinion.of(("linear",), scores, rows) for scores in options], rows))
            others += [_Opinion.of(("linear",), logistic(), rows).chances] if models.others else []
    with rows.team.stage("second opinion"):
        best = heard[0] if heard else None
        if probabilities is not None:
            heard.append(_Opinion.of_chances("probabilities", probabilities, rows))
            best = heard[0] if best is None else _likeliest([best, _mixed(best, heard[1], rows)], rows)
        elif best and models.forest and (chances := _forest_chances(best, rows)) is not None:
            heard.append(_Opinion.of_chances("forest", chances, rows))
            best = _with_forest(best, heard[1], chances, rows)
    assert best is not None
    others += [each.chances for each in heard if models.others and each is not best]
    rates, predicted = best.calibration.flip_rates, predicted_codes(best.scores)
    return Evidence(best.chances, rates.T[rows.codes], rates, predicted, best.names, others, features)


def _likeliest(opinions: list[_Opinion], rows: Rows) -> _Opinion:
    return max(opinions, key=lambda opinion: rows.weights @ opinion.log_chances)


def _mixed(linear: _Opinion, other: _Opinion, rows: Rows) -> _Opinion:
    """A flexible model also learns wrong labels, so the linear one steadies it: the more, the more it explains."""
    constant = np.log(rows.class_weights / rows.total_weight + 1e-300)[rows.codes]
    explained = [max(rows.weights @ (each.log_chances - constant), 1e-9) for each in (linear, other)]
    share = min(_LINEAR_SHARE * (explained[0] / explained[1]) ** 3, 1 - _LINEAR_SHARE)
    scores = share * linear.calibration.slope * linear.scores + (1 - share) * other.calibration.slope * other.scores
    return _Opinion.of(linear.names + other.names, scores, rows)


def _forest_chances(linear: _Opinion, rows: Rows) -> np.ndarray | None:
    """None if the plan has no forest, or if a few trees know no more of the labels than the linear model expects."""
    n_trial_rows, n_rows = plan_forest(rows.shape, rows.n_classes)
    if not n_rows:
        return None
    sample = rows.sample(n_trial_rows)
    trial = Forest(sample, _TRIAL_PAIRS).chances(sample.index)
    expected = np.sum(
        trial * (linear.calibration.true_chances(linear.scores[sample.index]) @ linear.calibration.flip_rates), axis=1
    )
    if not _is_curved(linear, sample, trial[np.arange(len(sample)), sample.codes] - expected):
        return None
    return Forest(rows.sample(n_rows), _N_PAIRS).chances(np.arange(len(rows.codes)))


def _with_forest(linear: _Opinion, forest: _Opinion, chances: np.ndarray, rows: Rows) -> _Opinion:
    """Their mix, if the classes are curved.

    Trees also learn flips that follow the features, as a distant second class, and so excuse them. If the forest finds
    many more flips once only its near ties count, then only those do.
    """
    mixed, sample = _mixed(linear, forest, rows), rows.sample()
    if rows.n_classes > 2:
        near_ties = np.maximum(chances, chances.max(axis=1, keepdims=True) / 2)
        blunt = _mixed(linear, _Opinion.of_chances("forest", near_ties, rows), rows)
        excused = mixed.calibration.flip_rates.diagonal() - blunt.calibration.flip_rates.diagonal()
        mixed = blunt if excused @ rows.class_weights > _EXCUSED_SHARE * rows.total_weight else mixed
    is_curved = _is_curved(linear, sample, (mixed.log_chances - linear.log_chances)[sample.index])
    return _likeliest([linear, mixed], rows) if is_curved else linear


def _is_curved(linear: _Opinion, sample: Sample, gains: np.ndarray) -> bool:
    """Whether trees clearly gain on the half of the rows that is nearest to the linear boundaries.

    They also learn a far patch of wrong labels, and would hide it. That gains them nothing near a true boundary.
    """
    sureness = linear.calibration.true_chances(linear.scores[sample.index]).max(axis=1)
    gains = gains * sample.weight * (sureness <= np.median(sureness))
    if (groups := sample.groups()) is not None:
        gains = np.bincount(groups, gains)
    return bool(gains.sum() > CLEAR * np.sqrt(gains @ gains))


def weigh_annotators(rows: Rows, answers: Answers, models: Models) -> Evidence:
    """Models of the consensus give the prior for the next consensus."""
    evidence, is_answered = Evidence(*weigh_answers(answers, rows.weights, None)), answers.votes.any(axis=1)
    for _ in range(_N_TURNS if rows.X.shape[1] or models.probabilities is not None else 0):
        taught = by_chances(rows, evidence.chances, is_answered)
        if taught.is_mixed:
            evidence = weigh_labels(taught, models)
            prior, likelihood = weigh_answers(answers, rows.weights, evidence.prior)
            evidence = evidence._replace(prior=prior, likelihood=likelihood, flip_rates=None)
    return evidence


def by_chances(rows: Rows, chances: np.ndarray, is_used: np.ndarray | bool = True) -> Rows:
    """Each row with its likeliest class, weighted by its lead over the next: the expected cost of a mistake there."""
    lead = np.diff(np.partition(chances, -2, axis=1)[:, -2:]).ravel() + 1e-9
    return rows.relabelled(chances.argmax(axis=1), lead * rows.weights * is_used)
