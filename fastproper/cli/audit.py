"""`fastproper audit`."""

import argparse
from typing import Any

import numpy as np

from ..estimators.audit import LabelAudit, audit_labels
from ..estimators.halfspace import HalfspaceClassifier
from ..runtime.atomic import replacing
from ..runtime.team import Team
from ..tables.data import Data
from ..tables.spellings import plain_labels, spelt_labels
from .common import print_summary
from .labels import as_classes
from .output import as_text, csv_lines
from .plot import check_plot, plot_flips
from .reading import read_for_fit

_SHOWN_PAIRS = 5


def _write_suspects(audit: LabelAudit, data: Data, path: str) -> None:
    assert data.y is not None
    rows = audit.suspects
    columns = {
        "recorded": spelt_labels(data.y[rows], data.spellings),
        "suggested": spelt_labels(audit.suggested[rows], data.spellings),
        "suspicion": audit.suspicion[rows].tolist(),
    }
    numbers = np.asarray(data.row_numbers)[rows]
    if data.ids is not None:
        name = f"{data.ids.name}_1" if data.ids.name in ("row", *columns) else data.ids.name
        columns = {name: data.ids.written.take(numbers - 1).to_pylist()} | columns
    columns = {"row": numbers.tolist()} | columns
    with replacing(path) as stream:
        stream.write(csv_lines(zip(*(map(as_text, [name, *cells]) for name, cells in columns.items()))))


def _confused_pairs(audit: LabelAudit, y: np.ndarray) -> list[dict[str, Any]]:
    """The pairs of a suggested and a recorded label that have the most suspects."""
    labels = plain_labels(audit.classes)
    codes = np.searchsorted(audit.classes, [audit.suggested[audit.suspects], y[audit.suspects]])
    pairs, counts = np.unique(codes[:, codes[0] != codes[1]].T, axis=0, return_counts=True)
    worst = np.argsort(-counts, kind="stable")[:_SHOWN_PAIRS]
    return [
        {"suggested": labels[i], "recorded": labels[j], "suspects": count, "flip_rate": float(audit.flip_rates[i, j])}
        for (i, j), count in zip(pairs[worst], counts[worst].tolist())
    ]


def run(options: argparse.Namespace) -> None:
    """Write the rows whose labels are probably wrong, worst first, and summarise them."""
    model, outputs = HalfspaceClassifier(), [options.output, options.plot]
    if options.plot:
        check_plot(options.plot)
    with Team(options.n_jobs, verbose=not options.quiet) as team, team.stage("reading"):
        data = as_classes(model, read_for_fit(model, options, outputs, team.threads), options.keep_labels)
    assert data.y is not None
    audit = audit_labels(
        data.X, data.y, data.weight, random_state=options.random_state, n_jobs=options.n_jobs, verbose=not options.quiet
    )
    _write_suspects(audit, data, options.output)
    if options.plot:
        plot_flips(audit, data.y, options.plot)
    summary = {
        "rows": data.X.shape[0],
        "columns": data.X.shape[1],
        "notes": data.notes,
        "wrong_share": float(audit.suspicion.mean()),
        "suspects": len(audit.suspects),
        "confused_pairs": _confused_pairs(audit, data.y),
        "output": options.output,
    }
    details = {"classes": plain_labels(audit.classes), "flip_rates": audit.flip_rates.tolist()}
    print_summary(summary, details | {"features": data.features, "target": data.target}, options.json, outputs)
