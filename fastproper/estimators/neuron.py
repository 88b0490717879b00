"""Regression with one neuron."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from ..checks import check_choice
from ..data.margins import margins
from ..data.rows import Rows
from ..data.whitening import fit_whitening
from ..paper.activations import ACTIVATIONS
from ..paper.algorithm1 import Settings
from ..paper.neuron import learn_neuron
from ..runtime.team import Team
from .base import Learner
from .inputs import prediction_matrix, regression_rows


@dataclass(eq=False, repr=False)
class NeuronRegressor(RegressorMixin, Learner):
    """Minimises E (y - scale * activation(w.x + b))^2: Algorithm 3, then a descent in all dimensions.

    A least-squares Hermite polynomial gives the subspace. A cover of it is searched with a grid of offsets, and
    of inner scales where they matter, with the outer scale in closed form. Memory is as for `HalfspaceClassifier`.

    Parameters
    ----------
    activation : "relu", "leaky_relu", "sigmoid", "tanh" or "softplus"
        The leak is 0.01.
    refine : bool
        False stops after the cover.
    degree, n_components, epsilon, random_state, n_jobs, verbose
        As for `HalfspaceClassifier`.

    Attributes
    ----------
    coef_, intercept_, scale_ : array of shape (d,), float, float
        The model is `scale_ * activation(X @ coef_ + intercept_)`. The scale may be negative.
    polynomial_, subspace_, timings_
        As for `HalfspaceClassifier`.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((2000, 5))
    >>> y = 40 * np.maximum(X[:, 0] - X[:, 1] - 1, 0)
    >>> round(NeuronRegressor().fit(X, y).score(X, y), 5)
    1.0
    """

    _saved = (*Learner._saved, "coef_", "intercept_", "scale_", "polynomial_", "subspace_")

    activation: str = "relu"
    degree: int | str = "auto"
    n_components: int | str = "auto"
    epsilon: float = 0.1
    refine: bool = True

    def _settings(self) -> Settings:
        return Settings(self.degree, "l2", self.n_components, self.epsilon)

    def _check_parameters(self) -> None:
        self._settings()
        check_choice(self.activation, "activation", tuple(ACTIVATIONS))
        check_choice(self.refine, "refine", (True, False))

    def _rows(self, X: np.ndarray, y: np.ndarray, sample_weight: ArrayLike | None, team: Team) -> Rows:
        return regression_rows(X, y, sample_weight, self.random_state, team)

    def _learn(self, rows: Rows) -> None:
        whitening = fit_whitening(rows)
        neuron, reduction = learn_neuron(rows, whitening, ACTIVATIONS[self.activation], self._settings(), self.refine)
        coef, intercept = rows.team.share(whitening.to_user(neuron.plane))
        self.coef_, self.intercept_, self.scale_ = coef, float(intercept), float(rows.unit * neuron.scale)
        self.polynomial_, self.subspace_ = reduction.in_user_units(whitening, rows.unit)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The neuron's value at each row."""
        matrix = prediction_matrix(self, X)
        with Team(self.n_jobs) as team:
            return self.scale_ * ACTIVATIONS[self.activation](margins(matrix, self.coef_, self.intercept_, team))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # one ReLU cannot fit a linear target that changes sign
        return tags
