"""Surrogate 1 of Algorithm 1: polynomials in the Hermite basis, and their regression."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from numpy.typing import ArrayLike

from ..checks import as_matrix, as_usable_weights, as_vector, check_choice, check_finite, refuse_nonfinite
from ..data.coordinates import Projection
from ..data.equal import merge_equal_rows
from ..data.moments import gram, qr_factor
from ..limits import MAX_MATRIX_SIDE, check_limit, check_memory
from ..runtime.team import Team, block_rows
from ..solvers.factorisations import cholesky, orthonormaliser
from ..solvers.l1.regression import solve_l1
from .hermite import HermiteBasis, check_basis, hermite_basis

LOSSES = ("l1", "l2")
# The normal equations keep eight digits up to this condition number; past it, QR takes over.
_MAX_CONDITION = 1e8


@dataclass(frozen=True)
class HermitePolynomial:
    """P(x) = sum_a coef[a] H_a(z), with `coef` ordered as `hermite_indices(n_features, degree)`.

    z is x itself, unless `coordinates` maps x to it, as in an estimator's `polynomial_`.
    """

    coef: np.ndarray
    n_features: int
    degree: int
    coordinates: Projection | None = None

    def __call__(self, X: ArrayLike, *, n_jobs: int | None = None) -> np.ndarray:
        """P at each row of X, in O(n) memory."""
        X = as_matrix(X, least_rows=0)
        expected = self.n_features if self.coordinates is None else len(self.coordinates.centre)
        if X.shape[1] != expected:
            raise ValueError(f"X has {X.shape[1]} columns, but the polynomial takes {expected}")
        with Team(n_jobs) as team:
            return self.evaluate(X, team)

    @property
    def block_rows(self) -> int:
        """How many rows' features fit in the cache."""
        return block_rows(max(len(self.coef), 0 if self.coordinates is None else len(self.coordinates.centre)))

    def values(self, block: np.ndarray, first_row: int = 0) -> np.ndarray:
        """P at one block of rows."""
        refuse_nonfinite(block, "X", first_row)
        basis = hermite_basis(self.n_features, self.degree)
        return basis.features(block if self.coordinates is None else self.coordinates(block)) @ self.coef

    def evaluate(self, X: np.ndarray, team: Team) -> np.ndarray:
        """P at each row of a matrix of the right width."""
        return np.concatenate(team.map(lambda rows: self.values(X[rows], rows.start), len(X), self.block_rows))

    def gradient_coef(self) -> np.ndarray:
        """G, whose row i holds the Hermite coefficients of dP/dz_i: G[i, b] = sqrt(b_i + 1) coef[b + e_i]."""
        basis = hermite_basis(self.n_features, self.degree)
        return (np.sqrt(basis.exponents(self.degree - 1) + 1) * self.coef[basis.raised]).T

    def influence_matrix(self) -> np.ndarray:
        """M = E[grad P grad P^T] under z ~ N(0, I), exactly: G G^T."""
        gradient = self.gradient_coef()
        return gradient @ gradient.T


def check_regression(n_features: int, degree: int) -> None:
    """Refuse a regression on more Hermite features than the limit."""
    what = f"A regression of degree {degree} in {n_features} dimensions has {{}} Hermite features"
    check_limit(what, check_basis(n_features, degree), MAX_MATRIX_SIDE, "Lower the degree or use fewer columns.")


def fit_polynomial(
    X: ArrayLike,
    y: ArrayLike,
    degree: int,
    *,
    loss: str = "l1",
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> HermitePolynomial:
    """The polynomial P of this degree that minimises sum_i w_i |y_i - P(x_i)|, squared for `loss="l2"`.

    X has shape (n, d) and should be roughly N(0, I); estimators whiten it first. With m = C(d + degree,
    degree) features, "l1" holds the n-by-m feature matrix, while "l2" streams in O(m^2) memory.

    >>> X = np.linspace(-2, 2, 9)[:, None]
    >>> fit_polynomial(X, X[:, 0] ** 2, 2)([[3.0]]).round(9).tolist()
    [9.0]
    """
    X = as_matrix(X)
    target, weight = as_vector(y, len(X), "y"), as_usable_weights(sample_weight, len(X))
    if weight is not None:
        weight = weight / weight.max()
    check_choice(loss, "loss", LOSSES)
    check_regression(X.shape[1], degree)
    with Team(n_jobs) as team:
        check_finite(X, team)
        if weight is not None and not weight.all():
            X, target, weight = X[weight > 0], target[weight > 0], weight[weight > 0]
        return regress(X, target, weight, degree, loss, team)


def regress(
    X: np.ndarray, y: np.ndarray, weight: np.ndarray | None, degree: int, loss: str, team: Team, exact: bool = True
) -> HermitePolynomial:
    """`fit_polynomial` on valid arrays, which every rank holds. Unless `exact`, "l1" does bounded work."""
    basis = hermite_basis(X.shape[1], degree)
    if np.log10(max(X.max(initial=1.0), -X.min(initial=0.0))) * degree > 140:
        raise ValueError(f"X is too large for degree {degree}: its features would overflow. Standardise it.")
    if loss == "l1":
        coef = _least_deviations(basis, X, y, weight, team.alone(), exact)
    else:
        coef = _least_squares(basis, X, y, weight, team.alone())
    return HermitePolynomial(team.share(coef), X.shape[1], degree)


def _least_deviations(
    basis: HermiteBasis, X: np.ndarray, y: np.ndarray, weight: np.ndarray | None, team: Team, exact: bool
) -> np.ndarray:
    X, y, weight = merge_equal_rows(X, y, weight, team)
    check_memory("The L1 regression", 20 * len(X) * basis.size, 'Lower the degree or use loss="l2".')
    features = np.empty((len(X), basis.size))

    def scaled(scale: np.ndarray) -> np.ndarray:
        def fill(rows: slice) -> None:
            basis.features(X[rows], features[rows])
            if weight is not None:
                features[rows] *= scale[rows, None]

        team.map(fill, len(X), block_rows(basis.size))
        return features

    return solve_l1(scaled, y, np.ones(len(y)) if weight is None else weight, team, exact).coef


def _least_squares(
    basis: HermiteBasis, X: np.ndarray, y: np.ndarray, weight: np.ndarray | None, team: Team
) -> np.ndarray:
    unit = np.abs(y).max() or 1.0

    def load(rows: slice) -> np.ndarray:
        block = np.empty((rows.stop - rows.start, basis.size + 1))
        basis.features(X[rows], block)
        block[:, -1] = y[rows] / unit
        if weight is not None:
            block *= np.sqrt(weight[rows, None])
        return block

    shape = len(X), basis.size + 1
    products = gram(load, shape, team)
    factor = team.interruptible(basis.size, cholesky, products[:-1, :-1], _MAX_CONDITION)
    if factor is not None:
        return unit * scipy.linalg.cho_solve((factor, False), products[:-1, -1], check_finite=False)
    factor = qr_factor(load, shape, team)
    transform = orthonormaliser(factor[:, :-1], lambda rows: load(rows)[:, :-1], len(X), team)
    return unit * transform @ np.linalg.lstsq(factor[:, :-1] @ transform, factor[:, -1])[0]
