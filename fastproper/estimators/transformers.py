"""Stages as scikit-learn transformers."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from ..checks import check_choice, check_finite, check_integer
from ..data.coordinates import Projection
from ..data.whitening import fit_whitening
from ..paper.hermite import check_basis, hermite_basis, hermite_features
from ..paper.influence import Subspace
from ..paper.polynomial import LOSSES
from ..paper.reduction import reduce_dimension
from ..runtime.team import Team, block_rows
from .base import Estimator, drafting
from .inputs import prediction_matrix, regression_rows, target_column, training_matrix
from .labels import encode_labels

# Integer targets with more values than this are quantities, not labels.
_MAX_INTEGER_LABELS = 10


class HermiteFeatures(TransformerMixin, Estimator):
    """`hermite_features` as a transformer. It does not standardise: put a scaler before it for raw columns.

    >>> HermiteFeatures(2).fit([[0.0, 1.0]]).get_feature_names_out(["a", "b"]).tolist()
    ['1', 'H1(a)', 'H1(b)', 'H2(a)', 'H1(a) H1(b)', 'H2(b)']
    """

    _saved = (*Estimator._saved, "n_output_features_")

    def __init__(self, degree: int = 2, *, n_jobs: int | None = None) -> None:
        self.degree = degree
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Record X's columns."""
        with drafting(self) as draft, Team(self.n_jobs) as team:
            draft.n_output_features_ = check_basis(training_matrix(draft, X, team).shape[1], self.degree)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The features, of shape (n, n_output_features_)."""
        return hermite_features(prediction_matrix(self, X), self.degree, n_jobs=self.n_jobs)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Names such as "H2(a) H1(b)"."""
        columns = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        basis, names = hermite_basis(len(columns), self.degree), ["1"]
        for variable, power, parent in zip(basis.variable[1:], basis.power[1:], basis.parent[1:]):
            names.append(f"H{power}({columns[variable]})" + (f" {names[parent]}" if parent else ""))
        return np.array(names, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _targets(y: np.ndarray, team: Team) -> list[np.ndarray]:
    """A real target itself, or for labels one indicator of each class (of one class, if there are two)."""
    is_real = y.dtype.kind == "f" or (y.dtype == object and not any(isinstance(label, str) for label in y))
    if is_real or (y.dtype.kind in "iu" and len(np.unique(y)) > _MAX_INTEGER_LABELS):
        return [y]
    classes, codes = encode_labels(y, team, many=True)
    return [np.where(codes == k, 1, -1).astype(np.int8) for k in range(len(classes) == 2, len(classes))]


@dataclass(eq=False, repr=False)
class InfluenceSubspace(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Supervised dimension reduction: the top eigenvectors of E[grad P grad P^T], for P fitted to y.

    y holds real targets or labels. Floats, and integers with more than ten values, are real targets. With more
    than two classes, the influence matrices of each class against the rest are added. Memory is as for
    `HalfspaceClassifier`.

    Parameters
    ----------
    n_components : int
        Columns of the output, up to X's. Where fewer directions have any influence, the rest are zero.
    loss : "l2" or "l1"
    degree, random_state, n_jobs, verbose
        As for `HalfspaceClassifier`.

    Attributes
    ----------
    components_, mean_ : arrays of shape (n_components, d) and (d,)
        The output is `(X - mean_) @ components_.T`: uncorrelated columns of unit variance.
    subspace_, polynomial_, timings_
        As for `HalfspaceClassifier`. `polynomial_` is None with more than two classes.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((5000, 8))
    >>> components = InfluenceSubspace(2).fit(X, X[:, 0] * X[:, 1] > 0).components_
    >>> bool(np.abs(components[:, 2:]).max() < 0.1)
    True
    """

    _saved = (*Estimator._saved, "components_", "mean_", "subspace_", "polynomial_", "timings_")

    n_components: int = 2
    degree: int | str = "auto"
    loss: str = "l2"
    _: KW_ONLY
    random_state: Any = 0
    n_jobs: int | None = None
    verbose: Any = 0

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to X of shape (n, d) and labels or real targets. A fit that fails leaves the estimator as it was."""
        with drafting(self) as draft:
            draft._fit(X, y, sample_weight)
        return self

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
        check_integer(self.n_components, "n_components", 1)
        check_integer(self.degree, "degree", 1, "auto")
        check_choice(self.loss, "loss", LOSSES)
        with Team(self.n_jobs, verbose=self.verbose) as team:
            matrix = training_matrix(self, X, team)
            dim, whitening, parts, left_out = min(self.n_components, matrix.shape[1]), None, [], 0.0
            for target in _targets(target_column(self, y, len(matrix)), team):
                rows = regression_rows(matrix, target, sample_weight, self.random_state, team)
                whitening = whitening or fit_whitening(rows)
                labels = bool(rows.target is not None and (np.abs(rows.target) == 1).all())
                (reduction,) = reduce_dimension(
                    rows, whitening, self.degree, (self.loss,), threshold=0.0, max_dim=dim, labels=labels
                )
                parts.append(reduction.basis * np.sqrt(reduction.subspace.influences))
                left_out += reduction.subspace.left_out
            assert whitening is not None
            unit = rows.unit
            axes, singular, _ = np.linalg.svd(np.hstack(parts), full_matrices=False)
            coordinates = whitening.projection(axes[:, :dim])
        with np.errstate(over="ignore"):
            influences = (unit * singular) ** 2
            left_out = float(unit * (unit * left_out) + influences[dim:].sum())
        self.subspace_ = Subspace(coordinates.projection, influences[:dim], left_out)
        self.polynomial_ = reduction.in_user_units(whitening, unit)[0] if len(parts) == 1 else None
        self.components_ = np.pad(coordinates.projection.T, [(0, dim - len(influences[:dim])), (0, 0)])
        self.mean_, self.timings_ = coordinates.centre, team.timings

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Each row's coordinates in the subspace."""
        matrix = prediction_matrix(self, X)
        project = Projection(self.mean_, self.components_.T)
        with Team(self.n_jobs) as team:
            check_finite(matrix, team)
            return np.concatenate(
                team.map(lambda rows: project(matrix[rows]), len(matrix), block_rows(len(self.mean_)))
            )

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "components_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
