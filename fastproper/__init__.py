"""The linear classifier with the fewest mistakes when labels are wrong, and an audit that finds them."""

import importlib
from typing import Any

__version__ = "0.2.0"

# Each estimator's module. Model files hold the class's name, and the command's --learner takes the module's.
_ESTIMATORS = {
    "HalfspaceClassifier": "halfspace",
    "PTASClassifier": "ptas",
    "ExactHalfspaceClassifier": "exact",
    "PolynomialClassifier": "polynomial",
    "NeuronRegressor": "neuron",
    "HermiteFeatures": "transformers",
    "InfluenceSubspace": "transformers",
}
# Each name is imported on first use, so that `import fastproper` loads and compiles nothing.
_HOMES = {
    "hermite_features": "paper.hermite",
    "hermite_indices": "paper.hermite",
    "l1_regression": "solvers.l1.regression",
    "fit_polynomial": "paper.polynomial",
    "HermitePolynomial": "paper.polynomial",
    "influence_subspace": "paper.influence",
    "sphere_cover": "paper.cover",
    "count_errors": "paper.error_counts",
    "search_cover": "paper.cover_search",
    "audit_labels": "estimators.audit",
    "TableModel": "tables.table_model",
    "save": "tables.models",
    "load": "tables.models",
    **{name: f"estimators.{module}" for name, module in _ESTIMATORS.items()},
}
__all__ = [*_HOMES, "datasets"]


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return importlib.import_module(".datasets", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return value


def _estimator_class(name: str) -> Any:
    return getattr(importlib.import_module(f".estimators.{_ESTIMATORS[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted(__all__)
