"""The command line's grammar. Nothing heavy is imported, so that help and usage errors are instant."""

import argparse
import codecs
import re

from ..estimators.catalogue import ESTIMATORS
from ..version import __version__

LEARNERS = {module: name for name, module in ESTIMATORS.items() if module != "transformers"}
# Rows in a sheet. The audit chooses later rows by the earlier answers, so short rounds teach it most.
BATCH = 25


def _integer_or_auto(text: str) -> int | str:
    try:
        return text if text == "auto" else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither an integer nor 'auto'") from None


def _separator(text: str) -> str:
    return {r"\t": "\t", "tab": "\t"}.get(text, text.strip(" ") or text[:1])


def _count_auto_or_all(text: str) -> int | str | None:
    return None if text == "all" else _integer_or_auto(text)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a count")
    return int(text)


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not an encoding, such as cp1252, latin-1 or utf-16") from None
    return codecs.lookup(text).name


def _costs(text: str) -> list[tuple[str, float] | str]:
    """A label may itself hold = or a comma."""
    pair = r"(.+?)=\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?:,|$)"
    if text == "balanced":
        return [text]
    if not text or re.sub(pair, "", text):
        raise argparse.ArgumentTypeError(f"{text!r} is neither 'balanced' nor costs such as yes=5,no=1")
    return [(label.strip(), float(cost)) for label, cost in re.findall(pair, text)]


def _add_common(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", help="a table (CSV, Parquet, JSON Lines, Excel), LIBSVM text, .npy or .npz"
    )
    data = parser.add_argument_group("reading the data")
    text = "a table's labels: a name, or a position (0 first, -1 last); an audit takes one for each annotator"
    data.add_argument("--target", dest="targets", metavar="COLUMN", action="append", default=[], help=text)
    data.add_argument("--labels", metavar="FILE", help="y.npy, for X.npy or X.npz")
    data.add_argument("--index-base", type=int, choices=(0, 1), help="the first column's index in LIBSVM text")
    data.add_argument("--drop-incomplete", action="store_true", help="leave out rows with a missing value")
    data.add_argument("--ignore", metavar="COLUMN", action="append", default=[], help="not a feature; may repeat")
    marks = data.add_mutually_exclusive_group()
    marks.add_argument("--decimal-comma", dest="decimal", action="store_const", const=",", help="as in 1.234,5")
    marks.add_argument("--decimal-point", dest="decimal", action="store_const", const=".", help="as in 1,234.5")
    data.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y, if it is not detected")
    data.add_argument("--worksheet", metavar="NAME", help="of a workbook that has several")
    data.add_argument("--delimiter", metavar="TEXT", type=_separator, help="the separator, if it is not detected")
    data.add_argument("--quote", metavar="CHAR", choices=('"', "'", ""), help="\" (the default), ', or empty for none")
    data.add_argument("--skip", metavar="N", type=_count, help="lines above the header, if they are not detected")
    data.add_argument("--header", action=argparse.BooleanOptionalAction, help="whether there is one, if not detected")
    data.add_argument("--encoding", metavar="NAME", type=_encoding, help="such as cp1252 or utf-16 (default: utf-8)")
    parser.add_argument("--n-jobs", metavar="N", type=int, help="threads (default: every allowed core)")
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    parser.add_argument("--quiet", action="store_true", help="show no progress")


def _add_learning(parser: argparse.ArgumentParser) -> None:
    _add_common(parser)
    for flag, text in (
        ("--keep", "a feature, though it looks like an ID or a code"),
        ("--categorical", "read as categories"),
        ("--text", "read as words"),
    ):
        parser.add_argument(flag, metavar="COLUMN", action="append", default=[], help=f"{text}; may repeat")
    parser.add_argument("--weights", metavar="COLUMN", help="row weights: a table's column, or else a .npy file")
    parser.add_argument("--groups", metavar="COLUMN", help="hold out a group's rows together; for arrays, a .npy file")
    parser.add_argument("--drop-unlabelled", action="store_true", help="leave out rows with a missing label or weight")
    parser.add_argument("--keep-labels", action="store_true", help="every label is a class, however rare or cased")


def _add_audit(parser: argparse.ArgumentParser) -> None:
    _add_learning(parser)
    inputs = parser.add_argument_group("other evidence")
    inputs.add_argument("--item", metavar="COLUMN", help="what was labelled, if the table has a line for each answer")
    inputs.add_argument("--annotator", metavar="COLUMN", help="who gave that line's answer")
    inputs.add_argument("--probabilities", metavar="FILE", help="another model's, out of fold: a table or .npy")
    inputs.add_argument("--no-second-opinion", action="store_true", help="try no forest, whatever the classes' shape")
    review = parser.add_argument_group("checking rows")
    review.add_argument("--to-check", metavar="SHEET", help="write the rows to check next, as CSV or .xlsx")
    review.add_argument("--batch", metavar="N", type=_count, help=f"rows in that sheet (default: {BATCH})")
    for flag, name, text in (
        ("--verified", "SHEET", "a sheet with answers"),
        ("--new-class", "LABEL", "an answer that is a class, though the data lacks it"),
    ):
        review.add_argument(flag, metavar=name, action="append", default=[], help=f"{text}; may repeat")
    results = parser.add_argument_group("results")
    results.add_argument("--output", metavar="FILE", help="write the suspects, as CSV")
    results.add_argument("--top", metavar="N", type=_count, help="list the N most suspect rows there instead")
    results.add_argument("--corrected", metavar="FILE", help="write the table with the verified labels")
    results.add_argument("--model", metavar="FILE", help="save a classifier for the true labels")
    results.add_argument("--plot", metavar="FILE", help="draw how often each class is recorded as each other")
    parser.add_argument("--random-state", metavar="SEED", type=int, default=0, help="default: 0")
    parser.set_defaults(learner="halfspace")


def _add_fit(parser: argparse.ArgumentParser) -> None:
    _add_learning(parser)
    parser.set_defaults(item=None, annotator=None, probabilities=None)
    parser.add_argument("--model", metavar="FILE", required=True, help="where to save the model")
    parser.add_argument("--learner", choices=LEARNERS, default="halfspace", help="default: halfspace")
    parser.add_argument("--plot", metavar="FILE", help="draw the influence spectrum, data and boundary")
    parser.add_argument("--checkpoint", metavar="FILE", help="save a long search here, and resume from it")
    parser.add_argument("--mpi", action="store_true", help="share the rows among the ranks of mpiexec")
    # Only options that are given reach the namespace, under "learner_" and the estimator's parameter name.
    group = parser.add_argument_group("learner options", argument_default=argparse.SUPPRESS)

    def option(flag: str, text: str, **how: object) -> None:
        name = flag.removeprefix("--").replace("-", "_")
        group.add_argument(flag, dest=f"learner_{name}", help=text, **how)  # type: ignore[arg-type]

    option("--degree", "halfspace, polynomial, neuron", type=_integer_or_auto, metavar="N|auto")
    option("--n-components", "halfspace, neuron", type=_integer_or_auto, metavar="N|auto")
    option("--max-features", "halfspace", type=_count_auto_or_all, metavar="N|auto|all")
    option("--loss", "halfspace", choices=("auto", "l1", "l2"))
    option("--epsilon", "halfspace, ptas, neuron", type=float, metavar="E")
    option("--delta", "halfspace, ptas", type=float, metavar="D")
    option("--refine", "halfspace, neuron", action=argparse.BooleanOptionalAction)
    option("--gamma", "ptas", type=float, metavar="G")
    option("--time-limit", "exact (default: 10)", type=float, metavar="SECONDS")
    option("--activation", "neuron (default: relu)", metavar="NAME")
    option("--class-weight", "the classifiers", type=_costs, action="extend", metavar="balanced|LABEL=COST,...")
    option("--random-state", "every learner (default: 0)", type=int, metavar="SEED")


def build_parser() -> argparse.ArgumentParser:
    """The parser of every command."""
    description = "Fit the linear classifier with the fewest mistakes, and find the labels that are wrong."
    parser = argparse.ArgumentParser(prog="fastproper", description=description)
    parser.add_argument("--version", action="version", version=f"fastproper {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    _add_fit(commands.add_parser("fit", help="fit a model to a data file, and save it"))
    predict = commands.add_parser("predict", help="apply a saved model to a data file")
    predict.add_argument("model", metavar="MODEL", help="a file from fit or fastproper.save")
    _add_common(predict)
    predict.add_argument("--output", metavar="FILE", required=True, help="where to write the predictions, as CSV")
    predict.add_argument("--scores", action="store_true", help="add the score, or one for each of many classes")
    predict.add_argument("--probabilities", action="store_true", help="add each class's probability")
    _add_audit(commands.add_parser("audit", help="find, count and correct wrong labels"))
    commands.add_parser("demo", help="compare with logistic regression on built-in data")
    return parser


class UsageError(Exception):
    """Options that do not go together."""
