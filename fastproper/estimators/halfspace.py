"""The default learner."""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from ..checks import check_choice, check_integer
from ..data.margins import each_scored_block
from ..data.rows import Rows
from ..default.calibration import Calibration
from ..default.learner import learn_default
from ..limits import MAX_WEIGHTS, check_limit, check_memory
from ..paper.algorithm1 import FOR_STARTS, Settings
from ..paper.influence import Subspace
from ..runtime.team import Team
from .base import LinearClassifier, constant_polynomial
from .inputs import prediction_matrix

# Of the weights of the columns that hold any value: the descent's history, its steps, and the candidates.
_WORKING_COPIES = 24


@dataclasses.dataclass(eq=False, repr=False)
class HalfspaceClassifier(LinearClassifier):
    """Minimises P(y != sign(w.x + b)), or for K classes P(y != argmax(W x + b)): Algorithm 1, then localisation.

    A Hermite polynomial is fitted to the labels, and a cover of its most influential directions is searched on rows
    that the polynomial did not see. The best few halfspaces and a logistic fit then descend ever sharper losses in
    all dimensions, and held-out rows choose among them. With K classes, Algorithm 1 runs on the three pairs that
    the logistic fit confuses most.

    X is dense or any `scipy.sparse` matrix, and is read in blocks. Working memory is a few bytes a row, and up to
    about 24 copies of the weights of the columns that hold any value; plus three times the non-zeros for sparse X,
    or at most about 700 MB for a memory map. Dense X that is in memory may be copied as float32 instead, which is
    faster: usually once and at worst three times, in under 6 GB.

    Parameters
    ----------
    degree : int or "auto"
        The polynomial's degree. An integer whitens and fits in all dimensions; "auto" fits up to degree 4 in the few
        that a screen picks.
    loss : "l1", "l2" or "auto"
        The regression's loss. "auto" searches the directions of both.
    n_components : int or "auto"
        The most directions that the cover spans; "auto" is 3.
    epsilon : float or "auto"
        The cover's radius and threshold step. Directions of influence below epsilon^2 / 64 are dropped. "auto" is
        0.1, or 0.05 without `refine`.
    delta : float
        The failure probability. It sets how many rows score the cover, and the level of `error_estimate_`.
    refine : bool
        False stops after Algorithm 1. With K classes it gives the logistic fit, with Algorithm 1's boundary for
        each pair where that validates clearly better.
    max_features : int, "auto" or None
        The most columns of X that may have a weight, shared by all classes; the others get exactly zero. "auto" keeps
        few where that validates clearly better. None keeps all, as does "auto" without `refine`.
    class_weight : None, "balanced" or dict
        Multiplies `sample_weight`.
    random_state, n_jobs, verbose
        The seed; the threads (None is all allowed); and True, or a callable (stage, share done), for progress.

    Attributes
    ----------
    coef_, intercept_ : arrays of shape (1, d) and (1,) for two classes, or (K, d) and (K,)
        The classifier, in the units of X. The slopes are log-odds: those of the true class, where flips are found.
    polynomial_, subspace_ : HermitePolynomial, Subspace
        Algorithm 1's results, as a function of X's rows and as directions among its columns. With K classes
        they are those of the most confused pair.
    degree_, n_components_, cover_size_, width_, timings_
        What was run. `width_` is None unless a loss with a width validated best, which needs two classes.
    plan_ : dict
        The steps that the table's size called for: coordinates, storage, folds, samples, starts and losses.
    calibration_ : Calibration
        The `slope`, `offsets` and `flip_rates` behind `predict_proba`.
    error_estimate_ : ErrorEstimate or None
        `error`, `low` and `high` for the model before its refit on all rows; None below 1,000 rows, or with `groups`
        below 50 of them.

    Examples
    --------
    >>> from fastproper.datasets import make_classification
    >>> problem = make_classification("slab", 20_000, 10)
    >>> model = HalfspaceClassifier().fit(problem.X, problem.y)
    >>> problem.excess(model.coef_, model.intercept_) < 0.005
    True
    """

    _saved = (
        *LinearClassifier._saved,
        "polynomial_",
        "subspace_",
        "degree_",
        "n_components_",
        "cover_size_",
        "width_",
        "plan_",
        "error_estimate_",
        "calibration_",
    )

    degree: int | str = "auto"
    loss: str = "auto"
    n_components: int | str = "auto"
    epsilon: float | str = "auto"
    delta: float = 0.05
    refine: bool = True
    max_features: int | str | None = dataclasses.field(default="auto", kw_only=True)

    def _settings(self) -> Settings:
        check_choice(self.refine, "refine", (True, False))
        base = FOR_STARTS if self.refine else Settings()
        epsilon: Any = base.epsilon if isinstance(self.epsilon, str) and self.epsilon == "auto" else self.epsilon
        return Settings(self.degree, self.loss, self.n_components, epsilon, self.delta, base.effort)

    def _check_parameters(self) -> None:
        self._settings()
        if self.max_features is not None:
            check_integer(self.max_features, "max_features", 1, "auto")

    def _read(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, team: Team) -> Rows:
        return self._within_limits(super()._read(X, y, sample_weight, team))

    def _within_limits(self, rows: Rows) -> Rows:
        n_scores, n_features = (rows.n_classes if rows.n_classes > 2 else 1), rows.X.shape[1]
        check_limit("The model has {} weights", n_scores * n_features, MAX_WEIGHTS, "Use fewer columns or classes.")
        n_bytes = 8 * n_scores * (n_features + _WORKING_COPIES * int(min(n_features, rows.n_values)))
        check_memory("The fit", n_bytes, "Use fewer columns or classes.")
        return rows

    def _learn(self, rows: Rows, truth: Rows | None = None) -> None:
        most = self.max_features
        most = (most if self.refine else None) if isinstance(most, str | None) else int(most)
        fit = learn_default(rows, self._settings(), self.refine, most, truth)
        self.polynomial_, self.subspace_, self.cover_size_ = fit.polynomial, fit.subspace, fit.cover_size
        self.degree_, self.n_components_ = fit.polynomial.degree, len(fit.subspace.influences)
        self.calibration_ = fit.calibration
        self.width_, self.error_estimate_ = fit.width, fit.estimate
        self.plan_: dict[str, Any] | None = dataclasses.asdict(fit.plan) | {"n_starts": list(fit.plan.n_starts)}
        self._set_weights(fit.coef, fit.intercept, rows.team)

    def _set_constant(self, scores: np.ndarray, n_features: int) -> None:
        super()._set_constant(scores, n_features)
        self.polynomial_ = constant_polynomial(scores[0], n_features)
        self.subspace_ = Subspace(np.zeros((n_features, 0)), np.zeros(0), 0.0)
        self.degree_ = self.n_components_ = self.cover_size_ = 0
        self.width_ = self.error_estimate_ = self.plan_ = None
        self.calibration_ = Calibration.certain(len(self.classes_))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """The chance of each label as it would be recorded, wrong ones included, with shape (n, K).

        It is softmax(a s + b) T for the scores s, levelled where needed so that its argmax is `predict`.
        """
        matrix = prediction_matrix(self, X)
        if not hasattr(self, "calibration_"):
            raise ValueError(
                "This model has no probabilities: it is from a file of format version 1, which holds no calibration. "
                "Fit it again to get them"
            )
        chances = np.empty((matrix.shape[0], len(self.classes_)))

        def fill(rows: slice, scores: np.ndarray) -> None:
            self.calibration_.recorded_chances(scores, chances[rows])

        with Team(self.n_jobs) as team:
            each_scored_block(matrix, *self._weights(), team, fill)
        return chances

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = tags.input_tags.sparse = True
        return tags
