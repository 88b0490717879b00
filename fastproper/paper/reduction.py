"""Steps 1 to 3 on a user's rows: regression, then the subspace of high influence."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.coordinates import Coordinates, Projection
from ..data.recoding import Recoding
from ..data.rows import Rows
from .hermite import basis_size
from .influence import Subspace, influence_subspace
from .moments import HERMITE_REACH
from .polynomial import HermitePolynomial, check_regression, regress
from .screen import screen

# Degree 3 is the lowest that sees labels with no mean and no variance signal.
_AUTO_DEGREE = 3
_LEAST_FRAME_DIM = 3
_ROWS_PER_FEATURE = 10
# An explicit degree uses every row until its features fill 256 MB.
_MAX_FEATURE_VALUES = 1 << 25


class Effort(NamedTuple):
    """The screened directions, and the rows, of an "auto" regression."""

    frame_dim: int
    n_rows: int


# Twice the directions that the cover searches, at 84 features; and 35 features, where a descent goes on from there.
FULL, ROUGH = Effort(6, 12_000), Effort(4, 3000)


@dataclass(frozen=True)
class Reduction:
    """A polynomial and its subspace, both in the coordinates `frame`: orthonormal whitened directions."""

    frame: np.ndarray
    polynomial: HermitePolynomial
    subspace: Subspace

    @property
    def basis(self) -> np.ndarray:
        """The subspace, in whitened coordinates."""
        return self.frame @ self.subspace.basis

    @property
    def search_basis(self) -> np.ndarray:
        """`basis`; or if no direction has influence one zero column, whose cover holds only the constants."""
        return self.basis if len(self.subspace.influences) else np.zeros((len(self.frame), 1))

    def in_user_units(
        self, coordinates: Coordinates, unit: float = 1.0, recodings: Sequence[Recoding] = ()
    ) -> tuple[HermitePolynomial, Subspace]:
        """The polynomial as a function of the user's rows, and the subspace as directions among them.

        `unit` is what the target was divided by, and `recodings` what the rows went through before the coordinates.
        """
        polynomial, subspace = user_polynomial(self.polynomial, coordinates, self.frame, unit, recodings), self.subspace
        basis = _restored(coordinates.projection(self.basis), recodings).projection
        with np.errstate(over="ignore"):
            return polynomial, Subspace(basis, subspace.influences * unit * unit, subspace.left_out * unit * unit)


def _restored(projection: Projection, recodings: Sequence[Recoding]) -> Projection:
    for recoding in reversed(recodings):
        projection = recoding.restored_projection(projection)
    return projection


def user_polynomial(
    polynomial: HermitePolynomial,
    coordinates: Coordinates,
    frame: np.ndarray,
    unit: float = 1.0,
    recodings: Sequence[Recoding] = (),
) -> HermitePolynomial:
    """A polynomial of z @ frame, as a function of the user's rows."""
    projection = _restored(coordinates.projection(frame, HERMITE_REACH), recodings)
    return dataclasses.replace(polynomial, coef=unit * polynomial.coef, coordinates=projection)


def fit_polynomials(
    rows: Rows,
    coordinates: Coordinates,
    degree: int | str,
    losses: tuple[str, ...],
    least_dim: int,
    balance: bool,
    exact: bool = True,
    effort: Effort = FULL,
) -> tuple[np.ndarray, list[HermitePolynomial]]:
    """A frame of whitened directions, and the polynomial of each loss in it.

    An explicit degree fits in all dimensions. "auto" fits in the few that a screen picks, at least
    `least_dim`. With `balance` both classes weigh the same: otherwise a rare class makes the L1 optimum
    a constant, which has no direction. Unless `exact`, the L1 fit does bounded work and may stop near its optimum.
    """
    team, dim = rows.team, coordinates.rank
    if isinstance(degree, str):
        affordable = rows.count / _ROWS_PER_FEATURE
        dim, n_rows = effort
        while dim > _LEAST_FRAME_DIM and basis_size(dim, _AUTO_DEGREE) > affordable:
            dim -= 1
        dim = min(max(dim, least_dim), coordinates.rank)
        with team.stage("screen"):
            frame, degree = screen(rows, coordinates, dim)
        while degree > 1 and basis_size(dim, degree) > min(2 * affordable, FULL.n_rows / _ROWS_PER_FEATURE):
            degree -= 1
    else:
        check_regression(coordinates.rank, degree)
        n_features = basis_size(coordinates.rank, degree)
        n_rows = max(_MAX_FEATURE_VALUES // n_features, 2 * n_features)
    frame = frame if dim < coordinates.rank else np.eye(dim)
    with team.stage("regression"):
        points, y, weight = coordinates.points(rows.sample(n_rows), frame, HERMITE_REACH)
        if balance:
            side = (y > 0).astype(np.intp)
            weight = weight / np.bincount(side, weight)[side]
        return frame, [regress(points, y, weight / weight.max(), degree, loss, team, exact) for loss in losses]


def reduce_dimension(
    rows: Rows,
    coordinates: Coordinates,
    degree: int | str,
    losses: tuple[str, ...],
    *,
    threshold: float,
    max_dim: int,
    labels: bool,
    effort: Effort = FULL,
) -> list[Reduction]:
    """One reduction for each loss. `threshold` is for labels; for a real target it is a share of the variance."""
    # Only the directions are used, so "auto" does not wait for the last digits.
    frame, polynomials = fit_polynomials(rows, coordinates, degree, losses, max_dim, labels, degree != "auto", effort)
    with rows.team.stage("influence"):
        scales = [1.0 if labels else float(each.coef[1:] @ each.coef[1:]) for each in polynomials]
        subspaces = [
            influence_subspace(each, threshold=threshold * scale, max_dim=max_dim)
            for each, scale in zip(polynomials, scales)
        ]
    return [Reduction(frame, *pair) for pair in zip(polynomials, rows.team.share(subspaces))]
