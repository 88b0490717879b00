"""`--plot`: a fit's influence spectrum, data and boundary; and an audit's flip rates."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier
lazy from matplotlib.figure import Figure

from ..data.storage import dense
from ..estimators.audit import LabelAudit
from ..estimators.transformers import InfluenceSubspace
from ..runtime.atomic import replacing
from ..tables.data import Data
from ..tables.spellings import plain_labels
from .common import has_many_classes
from .output import one_line

_FORMATS = ("png", "pdf", "svg")
_SPECTRUM_ROWS, _SPECTRUM_DIRECTIONS, _DRAWN_ROWS = 100_000, 6, 3000
_GRID = 150
# The spectrum whitens a dense sample of the rows.
_MAX_COLUMNS, _SPECTRUM_VALUES = 2000, 30_000_000
# As many as there are colours that can be told apart.
_DRAWN_CLASSES = 10
# As many as leave room for a number in each cell.
_MATRIX_CLASSES = 30


def _format(path: str) -> str:
    return Path(path).suffix.lower().removeprefix(".")


def _save(figure: Any, path: str) -> None:
    with replacing(path) as stream:
        figure.savefig(stream, format=_format(path), dpi=120)


def check_plot(path: str) -> None:
    """Raise ValueError before the fit if the plot could not be drawn."""
    if _format(path) not in _FORMATS:
        raise ValueError(f"--plot takes a file ending in {', '.join(_FORMATS)}, not {path}")
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise ValueError("--plot needs matplotlib (the extra 'plot')") from None


def check_plot_width(n_features: int) -> None:
    """Raise ValueError before the fit if the data is too wide to draw."""
    if n_features > _MAX_COLUMNS:
        raise ValueError(f"--plot takes up to {_MAX_COLUMNS:,} columns, and the data has {n_features:,}; leave it out")


def _largest_classes(classes: np.ndarray, y: np.ndarray, most: int) -> np.ndarray:
    """The classes to draw, as rising positions among all."""
    return np.sort(np.argsort(-np.bincount(np.searchsorted(classes, y), None, len(classes)), kind="stable")[:most])


def _draw_classes(plane: Any, model: Any, shown: np.ndarray, points: np.ndarray, target: np.ndarray) -> None:
    plane.scatter(*points.T, c=[f"C{k}" for k in target], s=6, alpha=0.6, linewidths=0, zorder=2)
    marks = [plane.scatter([], [], c=f"C{k}") for k in range(len(shown))]
    # The leading space keeps a label that starts with an underscore in the legend.
    names = [one_line(f" {label}")[:30] for label in plain_labels(model.classes_[shown])]
    title = f"{len(shown)} largest of\n{len(model.classes_):,} classes" if len(shown) < len(model.classes_) else None
    for text in plane.legend(marks, names, title=title, loc="upper left", bbox_to_anchor=(1, 1)).get_texts():
        text.set_parse_math(False)


def _draw_boundaries(plane: Any, across: np.ndarray, up: np.ndarray, scores: np.ndarray) -> None:
    """Outline and tint where each class has the highest of these scores, of shape (*grid, classes)."""
    for k in range(scores.shape[2]):
        lead = scores[..., k] - np.delete(scores, k, axis=2).max(axis=2)
        if lead.max() > 0:
            plane.contourf(across, up, lead, levels=[0, 2 * lead.max()], colors=f"C{k}", alpha=0.12)
        if lead.min() < 0 < lead.max():
            plane.contour(across, up, lead, levels=[0], colors="black", linewidths=1)


def plot_fit(model: Any, data: Data, path: str) -> None:
    """The boundaries are the model's own among the classes drawn, on the directions' plane through the mean."""
    assert data.y is not None
    if is_classifier(model):
        shown, codes = _largest_classes(model.classes_, data.y, _DRAWN_CLASSES), np.searchsorted(model.classes_, data.y)
        target, rows = np.searchsorted(shown, codes), np.flatnonzero(np.isin(codes, shown))
    else:
        target, rows = data.y.astype(np.float64), np.arange(len(data.y))
    rng = np.random.default_rng(0)
    rows = np.sort(rng.choice(rows, min(len(rows), _SPECTRUM_ROWS, _SPECTRUM_VALUES // data.X.shape[1]), replace=False))
    X, target = dense(data.X[rows]), target[rows]
    # A sample may hold one class, which only a real target allows.
    reducer = InfluenceSubspace(_SPECTRUM_DIRECTIONS, n_jobs=model.n_jobs)
    reducer.fit(X, target if np.ptp(target) else np.ones(len(X)))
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
    lines = (np.column_stack([*line, np.ones(_GRID)]) @ back for line in zip(across, up))
    if is_classifier(model):
        _draw_classes(plane, model, shown, points, target)
        scores = (model.decision_function(line) for line in lines)
        by_class = [each[:, shown] if has_many_classes(model) else np.outer(each, [0, 1]) for each in scores]
        _draw_boundaries(plane, across, up, np.array(by_class))
    else:
        figure.colorbar(plane.scatter(*points.T, c=target, s=6, linewidths=0), label="target")
        plane.clabel(plane.contour(across, up, [model.predict(line) for line in lines], colors="black"))
    plane.set(title="Data and model", xlabel="direction 1", ylabel="direction 2")
    plane.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    _save(figure, path)


def plot_flips(audit: LabelAudit, path: str) -> None:
    """The flip rates among the largest classes. The diagonal has no colour, as it would drown the others."""
    shown = _largest_classes(audit.classes, audit.suggested, _MATRIX_CLASSES)
    percent = 100 * audit.flip_rates[np.ix_(shown, shown)]
    flips = np.ma.array(percent, mask=np.eye(len(shown), dtype=bool))
    side = 4.5 + 0.25 * len(shown)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(flips, cmap="Oranges", vmin=0, vmax=max(1.5 * flips.max(), 1)), label="%")
    for (i, j), value in np.ndenumerate(percent):
        axes.text(j, i, f"{value:.0f}" if value >= 0.5 else "", ha="center", va="center", size=8)
    names = [one_line(str(label))[:30] for label in plain_labels(audit.classes[shown])]
    axes.set_xticks(range(len(shown)), names, rotation=90, parse_math=False)
    axes.set_yticks(range(len(shown)), names, parse_math=False)
    among = f", {len(shown)} largest of {len(audit.classes):,} classes" * (len(shown) < len(audit.classes))
    axes.set(title=f"Flip rates{among}", xlabel="recorded label", ylabel="true label")
    _save(figure, path)
