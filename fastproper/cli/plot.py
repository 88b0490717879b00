"""`fit --plot`: the influence spectrum, and the data and boundary in the top two directions."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..estimators.transformers import InfluenceSubspace
from ..files.data import Data
from ..runtime.atomic import replacing
from .common import plain_labels

_FORMATS = ("png", "pdf", "svg")
_SPECTRUM_ROWS, _SPECTRUM_DIRECTIONS, _DRAWN_ROWS = 100_000, 6, 3000
_GRID = 150


def _format(path: str) -> str:
    return Path(path).suffix.lower().removeprefix(".")


def check_plot(path: str) -> None:
    """Raise ValueError before the fit if the plot could not be drawn."""
    if _format(path) not in _FORMATS:
        raise ValueError(f"--plot takes a file ending in {', '.join(_FORMATS)}, not {path}")
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise ValueError("--plot needs matplotlib (the extra 'plot')") from None


def plot_fit(model: Any, data: Data, path: str) -> None:
    """The boundary is the model's own, on the plane of the two directions through the mean."""
    from matplotlib.figure import Figure

    assert data.y is not None
    rng = np.random.default_rng(0)
    rows = np.sort(rng.choice(len(data.X), min(len(data.X), _SPECTRUM_ROWS), replace=False))
    X, y = data.X[rows], data.y[rows]
    target = np.where(y == model.classes_[1], 1.0, -1.0) if is_classifier(model) else y.astype(np.float64)
    reducer = InfluenceSubspace(_SPECTRUM_DIRECTIONS, n_jobs=model.n_jobs).fit(X, target)
    drawn = rng.permutation(len(X))[:_DRAWN_ROWS]
    X, target = X[drawn].astype(np.float64), target[drawn]
    points = reducer.transform(X)[:, :2]
    if points.shape[1] < 2 or not points[:, 1].any():  # one direction: spread the rows out at random
        points = np.column_stack([points[:, 0], rng.uniform(-1, 1, len(X))])

    figure = Figure(figsize=(10, 4.2), layout="constrained")
    spectrum, plane = figure.subplots(1, 2, width_ratios=(2, 3))
    influences = reducer.subspace_.influences
    spectrum.bar(np.arange(1, len(influences) + 1), influences)
    spectrum.set(title="Influence spectrum", xlabel="direction", ylabel="influence")

    low, high = np.quantile(points, [0.002, 0.998], axis=0) + np.array([[-0.3], [0.3]])
    across, up = np.meshgrid(*np.linspace(low, high, _GRID).T)
    back = np.linalg.lstsq(np.column_stack([points, np.ones(len(X))]), X)[0]
    grid = np.column_stack([across.ravel(), up.ravel(), np.ones(across.size)]) @ back
    if is_classifier(model):
        colours = np.where(target > 0, "tab:orange", "tab:blue")
        plane.scatter(*points.T, c=colours, s=6, alpha=0.6, linewidths=0)
        scores = model.decision_function(grid).reshape(across.shape)
        if scores.min() < 0 < scores.max():
            plane.contour(across, up, scores, levels=[0], colors="black")
        marks = [plane.scatter([], [], c=colour) for colour in ("tab:blue", "tab:orange")]
        # The leading space keeps a label that starts with an underscore in the legend.
        for text in plane.legend(marks, [f" {label}" for label in plain_labels(model.classes_)]).get_texts():
            text.set_parse_math(False)
    else:
        figure.colorbar(plane.scatter(*points.T, c=target, s=6, linewidths=0), label="target")
        plane.clabel(plane.contour(across, up, model.predict(grid).reshape(across.shape), colors="black"))
    plane.set(title="Data and model", xlabel="direction 1", ylabel="direction 2")
    plane.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    with replacing(path) as stream:
        figure.savefig(stream, format=_format(path), dpi=120)
