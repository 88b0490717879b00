"""`fastproper audit`."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from ..audit.annotators import Annotators
from ..estimators.audit import LabelAudit, audit_labels
from ..estimators.halfspace import HalfspaceClassifier
from ..runtime.team import Team
from ..tables.data import Data
from ..tables.schema import Number
from ..tables.spellings import plain_labels, spelt_labels
from ..tables.vectors import holds_vectors
from ..tables.workbooks import is_workbook, library
from .answers import fingerprints, read_answers
from .arguments import BATCH, UsageError
from .common import check_paths, save_model
from .corrected import write_corrected
from .labels import as_classes
from .output import unused_name, write_records
from .plot import check_plot, plot_flips
from .probabilities import read_probabilities
from .reading import read_for_fit
from .sheets import write_sheet
from .summary import print_summary

_SHOWN_PAIRS = 5
# Nobody reads more of a row than this.
_SHOWN_COLUMNS = 100
# More numbers than this would make the summary tens of megabytes.
_MAX_CONFUSIONS = 1_000_000
_OUTPUTS = ("to_check", "output", "corrected", "model", "plot")


def _check_options(options: argparse.Namespace) -> None:
    if not options.verified and not any(getattr(options, name) for name in _OUTPUTS):
        raise UsageError("say what to write: --to-check, --output, --corrected, --model or --plot")
    for name, needed in ("batch", "to_check"), ("top", "output"):
        if (count := getattr(options, name)) is not None and not (count and getattr(options, needed)):
            raise UsageError(f"--{name} takes 1 or more, and goes with --{needed.replace('_', '-')}")
    for path, more in (options.to_check, ""), (options.output, None), (options.corrected, " .parquet"):
        suffix, suffixes = Path(path or "").suffix.lower(), f".csv .tsv .txt .xlsx{more or ''}"
        if suffix not in ("", *suffixes.split()) and (more is not None or is_workbook(path)):
            raise UsageError(f"cannot write {path} in that format; end its name in one of {suffixes}")
        if suffix == ".xlsx":
            library("xlsxwriter", path)
    if options.plot:
        check_plot(options.plot)


def _listed_rows(audit: LabelAudit, data: Data, rows: np.ndarray) -> dict[str, Any]:
    return {
        "row": np.asarray(data.row_numbers)[rows].tolist(),
        "recorded": [
            "" if own is None else label
            for own, label in zip(audit.recorded[rows], spelt_labels(audit.recorded[rows], data.spellings))
        ],
        "suggested": spelt_labels(audit.suggested[rows], data.spellings),
    }


def _write_suspects(audit: LabelAudit, data: Data, top: int | None, path: str) -> None:
    rows = audit.suspects if top is None else audit.ranking[:top]
    columns = _listed_rows(audit, data, rows) | {"suspicion": audit.suspicion[rows].tolist()}
    if data.ids is not None:
        ids = data.ids.written.take(np.array(columns["row"], int) - 1).to_pylist()
        columns = {"row": [], unused_name(data.ids.name, columns): ids} | columns
    write_records(path, zip(*([name, *cells] for name, cells in columns.items())))


def _own_cells(data: Data, numbers: list[int]) -> dict[str, list[str]]:
    """The ID, and the other columns but the target and vectors. Of too many, the last numeric ones are left out."""
    if data.table is None or data.schema is None:
        return {}
    names = dict.fromkeys([*([data.ids.name] if data.ids else []), *data.table.filled_names()])
    names = dict.fromkeys(name for name in names if name != data.target and not holds_vectors(data.table[name]))
    numeric = {feature.name for feature in data.schema.features if isinstance(feature, Number)}
    shown = set(sorted(names, key=numeric.__contains__)[:_SHOWN_COLUMNS])
    if len(shown) < len(names):
        data.notes.append(f"the sheet shows {len(shown)} of the table's {len(names):,} columns")
    return {name: data.table[name].shown(np.array(numbers, int) - 1) for name in names if name in shown}


def _write_to_check(audit: LabelAudit, data: Data, batch: int, path: str) -> None:
    ours = _listed_rows(audit, data, audit.to_check(batch))
    ours["fingerprint"] = fingerprints(data, ours["row"])
    unknown = "cannot tell" if "?" in plain_labels(audit.classes) else "?"
    write_sheet(path, ours, _own_cells(data, ours["row"]), unknown)


def _confused_pairs(audit: LabelAudit) -> list[dict[str, Any]]:
    """The pairs of a suggested and a recorded label that have the most suspects."""
    labels = plain_labels(audit.classes)
    codes = np.searchsorted(audit.classes, [audit.suggested[audit.suspects], audit.recorded[audit.suspects]])
    pairs, counts = np.unique(codes[:, codes[0] != codes[1]].T, axis=0, return_counts=True)
    worst = np.argsort(-counts, kind="stable")[:_SHOWN_PAIRS]
    return [
        {"suggested": labels[i], "recorded": labels[j], "suspects": count, "flip_rate": float(audit.flip_rates[i, j])}
        for (i, j), count in zip(pairs[worst], counts[worst].tolist())
    ]


def _annotators(annotators: Annotators) -> list[dict[str, Any]]:
    """Least accurate first."""
    columns = {name: getattr(annotators, name).tolist() for name in ("count", "accuracy")}
    if len(annotators.names) * annotators.n_classes**2 <= _MAX_CONFUSIONS:
        columns["confusions"] = annotators.confusions.round(4).tolist()
    each = [dict(zip(["name", *columns], cells)) for cells in zip(plain_labels(annotators.names), *columns.values())]
    return sorted(each, key=lambda annotator: annotator["accuracy"])


def _next_steps(audit: LabelAudit, sheet: str | None) -> list[str]:
    steps = []
    if audit.wrong_share is None:
        steps += ["labels can be wrong in ways that fit the model, so only checked rows can measure the wrong share"]
        steps += [] if sheet else ["pass --to-check SHEET for the rows to check"]
    if sheet:
        steps += [f"fill in the column 'verified' of {sheet}; a blank means not checked"]
        steps += [f"run this again with one more --verified {sheet}, and a new name for --to-check"]
    return steps


def _summarise(audit: LabelAudit, data: Data, verified: dict[int, Any], options: argparse.Namespace) -> None:
    is_wrong = [audit.recorded[row] not in (None, label) for row, label in verified.items() if label is not None]
    counts = {"rows": len(is_wrong), "wrong": sum(is_wrong), "cannot_tell": len(verified) - len(is_wrong)}
    paths = {name: getattr(options, name) for name in _OUTPUTS}
    summary = {
        "rows": data.X.shape[0],
        "columns": data.X.shape[1],
        "notes": data.notes,
        "annotators": audit.annotators and _annotators(audit.annotators),
        "opinions": list(audit.opinions),
        "accuracy": audit.accuracy,
        "commonest_share": audit.commonest_share,
        "suspects": len(audit.suspects),
        "confused_pairs": _confused_pairs(audit),
        "verified": counts if options.verified else None,
        "wrong_share": audit.wrong_share and audit.wrong_share._asdict(),
        "wrong_left": audit.wrong_left and audit.wrong_left._asdict(),
        **paths,
        "next": _next_steps(audit, options.to_check if len(audit.ranking) else None),
    }
    details = {"classes": plain_labels(audit.classes), "flip_rates": audit.flip_rates.tolist()}
    details |= {"features": data.features, "target": data.target}
    print_summary(summary, details, options.json, list(paths.values()))


def run(options: argparse.Namespace) -> None:
    """Read the data and the answers so far, audit the labels, and write what was asked for."""
    _check_options(options)
    model, outputs = HalfspaceClassifier(), [getattr(options, name) for name in _OUTPUTS]
    check_paths(options.verified, outputs)
    needs_cells = bool(options.probabilities or options.verified or options.to_check or options.corrected)
    with Team(options.n_jobs, verbose=not options.quiet) as team, team.stage("reading"):
        data = as_classes(model, read_for_fit(model, options, outputs, team.threads, needs_cells), options.keep_labels)
        answers = read_answers(options.verified, options.new_class, data) if options.verified else {}
    assert data.y is not None
    numbers = np.asarray(data.row_numbers)
    verified = {row: answers[numbers[row]] for row in np.flatnonzero(np.isin(numbers, list(answers))).tolist()}
    if len(verified) < len(answers):
        data.notes.append(f"{len(answers) - len(verified)} answer(s) are for rows that were left out")
    how = {"random_state": options.random_state, "n_jobs": options.n_jobs, "verbose": not options.quiet}
    how |= {"groups": data.groups, "second_opinion": not options.no_second_opinion}
    y = data.y if data.answers is None else data.answers | {"label": data.y}
    if options.probabilities:
        how["probabilities"] = read_probabilities(options.probabilities, data, options.decimal)
    audit = audit_labels(data.X, y, data.weight, verified=verified, **how)
    classifier = audit.classifier() if options.model else None

    check_paths([], outputs)  # a reviewer may have saved a sheet meanwhile
    if options.to_check:
        _write_to_check(audit, data, options.batch or BATCH, options.to_check)
    if options.output:
        _write_suspects(audit, data, options.top, options.output)
    if options.corrected:
        write_corrected(options.corrected, audit, data, answers)
    if options.model:
        save_model(classifier, data, options.model)
    if options.plot:
        plot_flips(audit, options.plot)
    _summarise(audit, data, verified, options)
