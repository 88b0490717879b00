"""An epsilon-cover of the unit sphere, whose points are computed from their indices."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..checks import check_between, check_integer
from ..limits import MAX_COVER_POINTS, MAX_MATRIX_SIDE, check_limit, check_memory


@dataclass(frozen=True)
class SphereCover:
    """Cell centres of an equiangular grid, `steps` to a side, on each face of a cube, scaled to unit length.

    Index it as an array of shape (len(cover), dim). The second half is the first, negated.
    """

    dim: int
    steps: int

    @property
    def size(self) -> int:
        """The number of points, even where that is too large for `len`."""
        return 2 * self.dim * self.steps ** (self.dim - 1)

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, which: int | slice | np.ndarray) -> np.ndarray:
        if isinstance(which, slice):
            chosen = range(self.size)[which]
            check_memory("This slice of the cover", 32 * len(chosen) * self.dim, "Take smaller slices.")
            which = np.arange(chosen.start, chosen.stop, chosen.step)
        index = np.asarray(which)
        if index.dtype.kind not in "iu" or ((index < -self.size) | (index >= self.size)).any():
            raise IndexError(f"a cover of {self.size} points takes slices and integers within its length")
        face, cell = np.divmod(index.ravel().astype(np.int64) % self.size, self.steps ** (self.dim - 1))
        points, every = np.ones((len(face), self.dim)), np.arange(len(face))
        for offset in range(1, self.dim):
            cell, step = np.divmod(cell, self.steps)
            points[every, (face + offset) % self.dim] = np.tan(((step + 0.5) / self.steps - 0.5) * (np.pi / 2))
        points *= (np.where(face < self.dim, 1.0, -1.0) / np.linalg.norm(points, axis=1))[:, None]
        return points.reshape(*index.shape, self.dim)

    def __iter__(self) -> Iterator[np.ndarray]:
        for first in range(0, self.size, 4096):
            yield from self[first : first + 4096]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


def plan_cover(dim: int, epsilon: float) -> SphereCover:
    """The cover of this radius, however large."""
    # Moving each of a face's D angles by at most h moves a point of the sphere by at most
    # h sqrt(sum (1 + t^2)^2 / (1 + sum t^2)), with t their tangents; the root is largest at a corner or centre.
    stretch = math.sqrt(max(dim - 1, 4 * (dim - 1) / dim if dim > 2 else 0))
    return SphereCover(dim, max(1, math.ceil(min(math.pi / 4 * stretch / epsilon, 1e100))))


def sphere_cover(dim: int, epsilon: float) -> SphereCover:
    """Unit vectors such that every unit vector in `dim` dimensions is within distance `epsilon` of one.

    There are about 2 dim (0.8 sqrt(dim) / epsilon)^(dim - 1). The cover holds no points: `cover[a:b]`
    computes those asked for, and `np.asarray(cover)` all of them.

    >>> cover = sphere_cover(3, 0.1)
    >>> len(cover), cover[:5].shape
    (1014, (5, 3))
    """
    check_integer(dim, "dim", 1)
    check_limit("The sphere has {} dimensions", dim, MAX_MATRIX_SIDE, "Use fewer dimensions.")
    check_between(epsilon, "epsilon", 0, np.inf)
    cover = plan_cover(int(dim), float(epsilon))
    what = f"A cover of radius {epsilon:g} in {dim} dimensions has {{}} points"
    check_limit(what, cover.size, MAX_COVER_POINTS, "Raise epsilon or use fewer dimensions.")
    return cover
