"""The linear classifier with the fewest mistakes when labels are wrong, and an audit that finds them."""

# Each name is imported on first use, so that `import fastproper` loads and compiles nothing.
from .version import __version__ as __version__
lazy from . import datasets
lazy from .estimators.exact import ExactHalfspaceClassifier
lazy from .estimators.halfspace import HalfspaceClassifier
lazy from .estimators.neuron import NeuronRegressor
lazy from .estimators.polynomial import PolynomialClassifier
lazy from .estimators.ptas import PTASClassifier
lazy from .estimators.transformers import HermiteFeatures, InfluenceSubspace
lazy from .paper.cover import sphere_cover
lazy from .paper.cover_search import search_cover
lazy from .paper.error_counts import count_errors
lazy from .paper.hermite import hermite_features, hermite_indices
lazy from .paper.influence import influence_subspace
lazy from .paper.polynomial import HermitePolynomial, fit_polynomial
lazy from .solvers.l1.regression import l1_regression
lazy from .tables.models import load, save
lazy from .tables.table_model import TableModel, audit_labels

__all__ = [
    "ExactHalfspaceClassifier",
    "HalfspaceClassifier",
    "HermiteFeatures",
    "HermitePolynomial",
    "InfluenceSubspace",
    "NeuronRegressor",
    "PTASClassifier",
    "PolynomialClassifier",
    "TableModel",
    "audit_labels",
    "count_errors",
    "datasets",
    "fit_polynomial",
    "hermite_features",
    "hermite_indices",
    "influence_subspace",
    "l1_regression",
    "load",
    "save",
    "search_cover",
    "sphere_cover",
]
