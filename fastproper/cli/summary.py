"""A command's summary, as aligned lines or as JSON."""

import json
import os
import sys
from typing import Any

from ..runtime.atomic import named_descriptor
from ..runtime.progress import report
from .output import one_line

_SHOWN_LINES = 10
_NAME_WIDTH = 20
_NEXT_LINE = "\n" + " " * _NAME_WIDTH
_FORMS = {
    "error": "{:.2%}",
    "error_estimate": "{error:.2%} ({low:.2%} to {high:.2%}), from {n_rows:,} held-out rows",
    "accuracy": "{:.1%} of the recorded labels, on held-out rows",
    "commonest_share": "{:.1%}, which always naming the commonest class would score",
    "suspects": "{:,} unverified row(s) contradict the model",
    "verified": "{rows:,} row(s), of which {wrong:,} had a wrong label; {cannot_tell:,} more could not be told",
    "wrong_share": "{estimate:.1%} (95% interval {low:.1%} to {high:.1%}), from {n_rows:,} rows drawn at random",
    "wrong_left": "about {estimate:,.0f} wrong label(s) in the unverified rows ({low:,.0f} to {high:,.0f})",
}
# A line for each entry of a list.
_LINE_FORMS = {
    "class_errors": "{error:7.2%}  {class!r}: {mistakes:,} of {rows:,}",
    "annotators": "{accuracy:7.1%}  {name}: {count:,} answer(s)",
    "confused_pairs": "{suggested!r} recorded as {recorded!r}: {suspects:,} suspect(s), flip rate {flip_rate:.1%}",
    "effects": "{coef:+10.3g}  {feature}",
}


def _listing(name: str, entries: list[dict[str, Any]]) -> list[str]:
    if name == "class_errors":
        entries = sorted((each for each in entries if each["rows"]), key=lambda each: (-each["error"], -each["rows"]))
    form, rest = _LINE_FORMS[name], f"and {len(entries) - _SHOWN_LINES:,} more, none worse; --json lists them all"
    if name == "effects":
        form, rest = form + ", for {class!r}" * (entries[0]["class"] is not None), "--json lists more"
    return [form.format(**each) for each in entries[:_SHOWN_LINES]] + [rest] * (len(entries) > _SHOWN_LINES)


def _readable(name: str, value: Any) -> list[str]:
    if isinstance(value, list):
        return _listing(name, value) if name in _LINE_FORMS else list(map(str, value))
    if name == "error_estimate" and value["n_groups"]:
        return [f"{_figure(name, value)} in {value['n_groups']:,} groups"]
    return [_figure(name, value)]


def _figure(name: str, value: Any) -> str:
    if name in _FORMS:
        return _FORMS[name].format(**value) if isinstance(value, dict) else _FORMS[name].format(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}" if isinstance(value, float) else str(value)


def print_summary(summary: dict[str, Any], details: dict[str, Any], as_json: bool, outputs: list[str | None]) -> None:
    """One aligned line for each entry that has a value; or JSON, with `details` too.

    It goes to standard error if one of the command's `outputs` took standard output.
    """
    descriptors = [named_descriptor(path) for path in outputs if path]
    is_taken = any(each is not None and os.path.sameopenfile(each, 1) for each in descriptors)
    show = report if is_taken else print
    if as_json:
        show(json.dumps(summary | details))
        return
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"  # it may lack a label's characters
    for name, value in summary.items():
        if value is not None and value != []:
            text = _NEXT_LINE.join(map(one_line, _readable(name, value))).encode(encoding, "backslashreplace")
            show(f"{name.replace('_', ' '):<{_NAME_WIDTH}}{text.decode(encoding)}")
