"""The estimators by name. Model files hold a class's name, and the command's --learner takes its module's."""

import importlib
from typing import Any

ESTIMATORS = {
    "HalfspaceClassifier": "halfspace",
    "PTASClassifier": "ptas",
    "ExactHalfspaceClassifier": "exact",
    "PolynomialClassifier": "polynomial",
    "NeuronRegressor": "neuron",
    "HermiteFeatures": "transformers",
    "InfluenceSubspace": "transformers",
}


def estimator_class(name: str) -> Any:
    """Imports no other estimator."""
    return getattr(importlib.import_module(f".{ESTIMATORS[name]}", __package__), name)
