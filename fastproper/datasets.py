"""Seeded problems with Gaussian rows, whose best possible error is known.

Labels depend on two hidden orthonormal coordinates (u, v) of x, so the population error of any
halfspace is a two-dimensional integral, free of test-set noise.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
lazy from scipy import optimize

from .checks import as_vector, check_choice, check_integer
from .limits import MAX_CLASSES, check_limit, check_memory
from .paper.activations import ACTIVATIONS

_Field = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class _LabelModel:
    """P(y = +1 | u, v), and where it jumps: at these values of u, for a given v, and at these of v."""

    positive: _Field
    u_jumps: Callable[[np.ndarray], list]
    v_jumps: tuple[float, ...] = ()


def _flip(rule: np.ndarray, rate: np.ndarray | float) -> np.ndarray:
    return np.abs(rule * 1.0 - rate)


# Beyond this, flipping sign(u) cancels its correlation with u.
_CUBIC = math.sqrt(2 * math.log(2))

_LABEL_MODELS = {
    "random": _LabelModel(lambda u, v: _flip(u > 0, 0.2), lambda v: [0]),
    "massart": _LabelModel(lambda u, v: _flip(u > 0.3, 0.4 * (u * v > 0)), lambda v: [0, 0.3], (0,)),
    "leverage": _LabelModel(lambda u, v: _flip(u > 0, (u > 0) & (u + v > 1.81)), lambda v: [0, 1.81 - v], (1.81,)),
    "rare": _LabelModel(lambda u, v: _flip(u > 1.3, (u < 0) & (v > 1.5)), lambda v: [0, 1.3], (1.5,)),
    "wedge": _LabelModel(
        lambda u, v: _flip(u > 0, (u * v > 0) & (abs(u) > 0.5) & (abs(v) > 1)), lambda v: [-0.5, 0, 0.5], (-1, 1)
    ),
    "slab": _LabelModel(lambda u, v: _flip(abs(u) > 0.8, 0.05), lambda v: [-0.8, 0.8]),
    "decoy": _LabelModel(
        lambda u, v: _flip((u > 0.8) | (u < -1.5) | ((u < -0.8) & (v > -0.3)), 0.05),
        lambda v: [-1.5, -0.8, 0.8],
        (-0.3,),
    ),
    "corner": _LabelModel(lambda u, v: _flip((u > -0.3) & (v > -0.8), 0.05), lambda v: [-0.3], (-0.8,)),
    "cubic": _LabelModel(lambda u, v: _flip(u > 0, abs(u) > _CUBIC), lambda v: [-_CUBIC, 0, _CUBIC]),
    "band": _LabelModel(
        lambda u, v: _flip((abs(u) > 0.45) & (abs(u) < 1.65), 0.03), lambda v: [-1.65, -0.45, 0.45, 1.65]
    ),
    "logistic": _LabelModel(lambda u, v: special.expit(2 * u - 0.5), lambda v: []),
}
LABEL_MODELS = tuple(_LABEL_MODELS)

_PANEL_EDGES = np.array([-7, -4.5, -3, -2, -1, 0, 1, 2, 3, 4.5, 7])
_STEP_EDGES = np.array([-6, -3, -1, 0, 1, 3, 6])
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(6)


def _gaussian_rule(edges: list) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for E f(N(0, 1)), on panels that end at each of `edges`."""
    ends = np.sort(np.clip(np.stack(np.broadcast_arrays(*_PANEL_EDGES, *edges), axis=-1), -7, 7))
    half = np.diff(ends)[..., None] / 2
    nodes = ends[..., :-1, None] + half * (1 + _NODES)
    weights = half * _NODE_WEIGHTS * np.exp(-(nodes**2) / 2) / math.sqrt(2 * math.pi)
    return nodes.reshape(*ends.shape[:-1], -1), weights.reshape(*ends.shape[:-1], -1)


def _population_error(model: _LabelModel, on_u: float, on_v: float, bias: float, blur: float) -> float:
    """P(y != sign(on_u u + on_v v + bias + blur N(0, 1)))."""
    blur, on_u, on_v = max(blur, 1e-12), on_u or 1e-30, on_v or 1e-30
    # The integrand over v has a corner wherever the boundary crosses a jump in u.
    crossings = [-(bias + on_u * u) / on_v for u in model.u_jumps(np.zeros(()))]
    v, v_weight = _gaussian_rule([*model.v_jumps, *crossings, *(_STEP_EDGES * math.hypot(on_u, blur) - bias) / on_v])
    offset = on_v * v + bias
    u, u_weight = _gaussian_rule([*model.u_jumps(v), *((step * blur - offset) / on_u for step in _STEP_EDGES)])
    said_positive = special.ndtr((on_u * u + offset[:, None]) / blur)
    positive = model.positive(u, v[:, None])
    return float(v_weight @ (u_weight * (positive + said_positive - 2 * positive * said_positive)).sum(axis=1))


@functools.cache
def _optimum(name: str) -> float:
    """OPT. Blur only mixes halfspaces of the plane, so the best one lies in it."""

    def error(point: ArrayLike) -> float:
        angle, bias = np.asarray(point)
        return _population_error(_LABEL_MODELS[name], math.cos(angle), math.sin(angle), bias, 0.0)

    grid = [(angle, bias) for angle in np.arange(8) * np.pi / 4 for bias in np.arange(-1.6, 1.7, 0.4)]

    def descend(start: ArrayLike) -> float:
        simplex = np.asarray(start) + np.array([[0, 0], [0.1, 0], [0, 0.1]])
        options = {"xatol": 1e-6, "fatol": 1e-8, "initial_simplex": simplex}
        return float(optimize.minimize(error, start, method="Nelder-Mead", options=options).fun)

    return min(map(descend, sorted(grid, key=error)[:2]))


@dataclass(frozen=True)
class ClassificationProblem:
    """Rows X, labels y in {-1, +1}, and the hidden coordinates (u, v) = X @ plane."""

    name: str
    X: np.ndarray
    y: np.ndarray
    plane: np.ndarray

    @property
    def opt(self) -> float:
        """The population error of the best halfspace."""
        return _optimum(self.name)

    def error(self, coef: ArrayLike, intercept: ArrayLike = 0.0) -> float:
        """The population error of sign(coef . x + intercept), to about 1e-6."""
        normal = as_vector(np.ravel(coef), len(self.plane), "coef", "the hidden plane")
        bias, length = (float(as_vector(np.ravel(intercept), 1, "intercept", "coef")[0]), np.linalg.norm(normal))
        if length == 0:
            return _population_error(_LABEL_MODELS[self.name], 0.0, 0.0, 1.0 if bias >= 0 else -1.0, 0.0)
        inside = normal @ self.plane / length
        blur = float(np.linalg.norm(normal / length - self.plane @ inside))
        return _population_error(_LABEL_MODELS[self.name], inside[0], inside[1], float(bias / length), blur)

    def excess(self, coef: ArrayLike, intercept: ArrayLike = 0.0) -> float:
        """`error` minus `opt`."""
        return self.error(coef, intercept) - self.opt


def _gaussian_rows(n_samples: int, n_features: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    check_integer(n_samples, "n_samples", 1)
    check_integer(n_features, "n_features", 2)
    check_memory("X", 8 * int(n_samples) * int(n_features), "Ask for fewer rows.")
    plane = np.linalg.qr(rng.standard_normal((n_features, 2)))[0]
    return rng.standard_normal((n_samples, n_features)), plane


def make_classification(
    name: str, n_samples: int = 10_000, n_features: int = 10, *, random_state: int | None = 0
) -> ClassificationProblem:
    """Rows from N(0, I), labelled by one of `LABEL_MODELS` in a random hidden plane.

    >>> problem = make_classification("random", 100, 5)
    >>> problem.X.shape, round(problem.opt, 4), round(problem.error(problem.plane[:, 1]), 4)
    ((100, 5), 0.2, 0.5)
    """
    check_choice(name, "name", LABEL_MODELS)
    rng = np.random.default_rng(random_state)
    X, plane = _gaussian_rows(n_samples, n_features, rng)
    positive = _LABEL_MODELS[name].positive(*(X @ plane).T)
    return ClassificationProblem(name, X, np.where(rng.random(n_samples) < positive, 1, -1), plane)


def _pair_margin(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which rows belong to class 0 or 1, and how far each is on class 1's side."""
    return scores.argmax(axis=1) < 2, scores[:, 1] - scores[:, 0]


def _one_sided(scores: np.ndarray, chance: np.ndarray) -> np.ndarray:
    planted = scores.argmax(axis=1)
    return np.where((planted % 2 == 0) & (chance < 0.35), (planted + 1) % scores.shape[1], planted)


def _far(scores: np.ndarray, chance: np.ndarray) -> np.ndarray:
    second, first = np.sort(scores, axis=1)[:, -2:].T
    return np.where(first - second > np.quantile(first - second, 0.9), scores.argmin(axis=1), scores.argmax(axis=1))


def _slab(scores: np.ndarray, chance: np.ndarray) -> np.ndarray:
    among, margin = _pair_margin(scores)
    return np.where(
        among & (margin < np.quantile(margin[among], 0.9 * np.mean(margin[among] > 0))), 1, scores.argmax(axis=1)
    )


def _cubic(scores: np.ndarray, chance: np.ndarray) -> np.ndarray:
    among, margin = _pair_margin(scores)
    return np.where(among & (abs(margin) > _CUBIC * margin[among].std()), margin < 0, scores.argmax(axis=1))


# Each gives the recorded labels, from the planted scores and a uniform number for each row.
_CLASS_MODELS = {"one_sided": _one_sided, "far": _far, "slab": _slab, "cubic": _cubic}
CLASS_MODELS = tuple(_CLASS_MODELS)


@dataclass(frozen=True)
class MulticlassProblem:
    """Rows X, recorded labels y from 0, and the planted classifier argmax(X @ coef.T + intercept)."""

    name: str
    X: np.ndarray
    y: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray

    @property
    def y_planted(self) -> np.ndarray:
        """The labels before any was flipped."""
        return (self.X @ self.coef.T + self.intercept).argmax(axis=1)


def make_multiclass(
    name: str, n_samples: int = 10_000, n_features: int = 10, n_classes: int = 3, *, random_state: int | None = 0
) -> MulticlassProblem:
    """Rows from N(0, I), labelled by random unit weights and then flipped by one of `CLASS_MODELS`.

    "one_sided" moves 35% of each even class to the next. "far" gives the tenth of the rows that lie farthest from a
    boundary their least likely class. "slab" and "cubic" relate classes 0 and 1 as those label models do.

    >>> problem = make_multiclass("far", 1000, 5, 4)
    >>> problem.coef.shape, float(np.mean(problem.y != problem.y_planted))
    ((4, 5), 0.1)
    """
    check_choice(name, "name", CLASS_MODELS)
    check_integer(n_classes, "n_classes", 3)
    check_limit("There are {} classes", n_classes, MAX_CLASSES, "Ask for fewer.")
    rng = np.random.default_rng(random_state)
    X, _ = _gaussian_rows(n_samples, n_features, rng)
    coef, intercept = rng.standard_normal((n_classes, n_features)), np.zeros(n_classes)
    coef /= np.linalg.norm(coef, axis=1, keepdims=True)
    if name == "slab":  # class 1 keeps a tail a little heavier than the one that it gains
        intercept[1] = -0.8 * np.linalg.norm(coef[1] - coef[0])
    return MulticlassProblem(
        name, X, _CLASS_MODELS[name](X @ coef.T + intercept, rng.random(n_samples)), coef, intercept
    )


def _with_outliers(clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(len(clean)) < 0.02, rng.normal(3, 5, len(clean)), clean)


# Each takes the activation, u and a generator.
_TARGET_MODELS: dict[str, Callable[..., np.ndarray]] = {
    "clean": lambda f, u, rng: 2 * f(1.5 * u + 0.3),
    "biased": lambda f, u, rng: 2 * f(1.5 * u - 3) + rng.normal(0, 0.02, len(u)),
    "outliers": lambda f, u, rng: _with_outliers(2 * f(1.5 * u + 0.3), rng),
    "opposed": lambda f, u, rng: f(u - 1) + 0.7 * f(-u - 0.7),
}
TARGET_MODELS = tuple(_TARGET_MODELS)


@dataclass(frozen=True)
class RegressionProblem:
    """Rows X, real targets y, and the hidden coordinate u = X @ direction."""

    name: str
    X: np.ndarray
    y: np.ndarray
    direction: np.ndarray


def make_regression(
    name: str, n_samples: int = 10_000, n_features: int = 10, *, activation: str = "relu", random_state: int | None = 0
) -> RegressionProblem:
    """Rows from N(0, I), with targets from one of `TARGET_MODELS` along a random hidden direction.

    With f the activation: "clean" is 2 f(1.5 u + 0.3); "biased" is 2 f(1.5 u - 3) with slight noise; "outliers" is
    "clean" with 2% of targets drawn from N(3, 25); "opposed" is f(u - 1) + 0.7 f(-u - 0.7).

    >>> make_regression("opposed", 100, 5).y.shape
    (100,)
    """
    check_choice(name, "name", TARGET_MODELS)
    check_choice(activation, "activation", tuple(ACTIVATIONS))
    rng = np.random.default_rng(random_state)
    X, plane = _gaussian_rows(n_samples, n_features, rng)
    return RegressionProblem(name, X, _TARGET_MODELS[name](ACTIVATIONS[activation], X @ plane[:, 0], rng), plane[:, 0])
