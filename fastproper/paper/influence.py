"""Steps 2 and 3 of Algorithm 1: the directions in which a polynomial varies."""

from dataclasses import dataclass

import numpy as np

from ..checks import check_between, check_integer
from .polynomial import HermitePolynomial


@dataclass(frozen=True)
class Subspace:
    """`basis` has one direction in each column, by falling `influences`. `left_out` is the rest of trace M."""

    basis: np.ndarray
    influences: np.ndarray
    left_out: float


def influence_subspace(
    polynomial: HermitePolynomial, *, threshold: float = 0.0, max_dim: int | None = None
) -> Subspace:
    """The eigenvectors of M = E[grad P grad P^T] whose eigenvalue is at least `threshold`.

    M = G G^T, with G read off the coefficients, so this is the SVD of G: nothing is sampled. At most
    `max_dim` directions are kept, and none whose influence is only rounding error. The paper's threshold
    is epsilon^2 / 64. `basis` is orthonormal, of shape (polynomial.n_features, dim). Memory is that of G,
    n_features times the number of features of one degree less.

    >>> subspace = influence_subspace(HermitePolynomial(np.array([0.0, 3.0, 4.0]), 2, 1))
    >>> subspace.basis.round(9).tolist(), subspace.influences.round(9).tolist()
    ([[0.6], [0.8]], [25.0])
    """
    if threshold != 0:
        check_between(threshold, "threshold", 0, np.inf)
    if max_dim is not None:
        check_integer(max_dim, "max_dim", 1)
    axes, singular, _ = np.linalg.svd(polynomial.gradient_coef(), full_matrices=False)
    influences = singular**2
    rounding = 1e-12 * np.linalg.norm(polynomial.coef)
    dim = int(((influences >= threshold) & (singular > rounding))[:max_dim].sum())
    basis = axes[:, :dim]
    if dim:  # an SVD's signs are arbitrary
        basis = basis * np.sign(basis[np.abs(basis).argmax(axis=0), np.arange(dim)])
    return Subspace(basis, influences[:dim], float(influences[dim:].sum()))
