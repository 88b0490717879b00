"""The activations of `NeuronRegressor`. To add one, write its function and list it in ACTIVATIONS."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_LEAK = 0.01


@dataclass(frozen=True)
class Activation:
    """`evaluate(m)` gives the value and the slope. If f(c m) = c f(m), no inner scale need be searched."""

    evaluate: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    homogeneous: bool = False

    def __call__(self, margins: np.ndarray) -> np.ndarray:
        return self.evaluate(margins)[0]


def _relu(m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.maximum(m, 0), (m > 0).astype(m.dtype)


def _leaky_relu(m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    slope = _LEAK + (1 - _LEAK) * (m > 0).astype(m.dtype)
    return slope * m, slope


def _sigmoid(m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value = 1 / (1 + np.exp(np.minimum(-m, 80)))
    return value, value * (1 - value)


def _tanh(m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    value = np.tanh(m)
    return value, 1 - value * value


def _softplus(m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.maximum(m, 0) + np.log1p(np.exp(-np.abs(m))), _sigmoid(m)[0]


ACTIVATIONS = {
    "relu": Activation(_relu, homogeneous=True),
    "leaky_relu": Activation(_leaky_relu, homogeneous=True),
    "sigmoid": Activation(_sigmoid),
    "tanh": Activation(_tanh),
    "softplus": Activation(_softplus),
}
