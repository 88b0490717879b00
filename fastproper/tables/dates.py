"""A column of dates as days since 1970."""

import contextlib
import re
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from dateutil import parser

from .cells import CLOCK, Column, clock_seconds, coded

# The form of any date that can be read in only one way.
ISO = "ISO 8601"
# Three numbers whose order may be in doubt, a month with a two-digit year, and a day with both.
_NUMBERS = r"(\d\d?)([-/.])\d\d?\2(\d\d)?\d\d\b"
_SHORT_MONTH, _SHORT_DAY = r"(?i)[a-z]+-\d\d$", r"(?i)(\d\d?[- ][a-z]+[- ]|[a-z]+ \d\d?,? )\d\d\b(?!:)"
# Hours ahead of UTC. Other names count as UTC.
_ZONES = dict(EST=-5, EDT=-4, CST=-6, CDT=-5, MST=-7, MDT=-6, PST=-8, PDT=-7, BST=1, CET=1, CEST=2, EET=2, EEST=3)
_SECONDS_A_DAY, _DAYS_A_CENTURY = 86_400, 36_525
# Two-digit years show where their century starts only by a gap of this many days, twice as long as any other.
_CLEAR_GAP_DAYS = 3652


def _offset(zone: str | None, seconds: int | None) -> int:
    return seconds or 3600 * _ZONES.get(zone or "", 0)


def _moment(text: str, form: str) -> datetime:
    """Three numbers are taken in the form's order, since dateutil would try another where that fails."""
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text)
    if found := re.match(_NUMBERS, text):
        text = f"{datetime.strptime(found[0], form).date()}{text[found.end() :]}"
    elif not (re.match(_SHORT_DAY, text) or re.match(_SHORT_MONTH, text) or re.search(r"\d{4}", text)):
        raise ValueError("no year")
    text = re.sub(r"(GMT|UTC)(?=[-+]\d)", "", f"1-{text}" if re.match(_SHORT_MONTH, text) else text)  # as Google means
    return parser.parse(text, default=datetime(1970, 1, 1), tzinfos=_offset)


def _days(texts: list[str], form: str, is_exact: bool = False) -> np.ndarray:
    """NaN where a text is no such date. A time without a zone is in UTC."""
    days = np.full(len(texts), np.nan)
    for k, text in enumerate(texts):
        with contextlib.suppress(ValueError, OverflowError):
            moment = datetime.strptime(text, form) if is_exact else _moment(text, form)
            days[k] = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() / _SECONDS_A_DAY
    return days


def _forms(texts: list[str]) -> list[str]:
    """The ways to read the first date that is not plain."""
    for text in texts:
        if found := re.match(_NUMBERS, text):
            orders = ("%d-%m-%Y", "%m-%d-%Y") if found[3] else ("%d-%m-%y", "%m-%d-%y", "%y-%m-%d")
            return [order.replace("-", found[2]) for order in orders]
        if re.match(_SHORT_DAY, text) or re.match(_SHORT_MONTH, text):
            return ["%d-%b-%y"]
    return [ISO]


def _order(form: str | None) -> list[str]:
    return re.findall("%([dmy])", (form or "").lower())[:3]


def read_dates(column: Column, given: str | None, fitted: str | None = None) -> tuple[np.ndarray, str]:
    """Each row's day, or NaN where it is missing; and their form.

    A `given` form settles the order of day and month. So does the `fitted` one, unless several dates contradict it.
    """
    if pa.types.is_timestamp(column.cells.type):
        ticks = column.cells.cast(pa.timestamp("us", column.cells.type.tz), safe=False).cast(pa.int64())
        return ticks.cast(pa.float64(), safe=False).to_numpy() / 1e6 / _SECONDS_A_DAY, ISO
    known = given or fitted
    if known and not np.isnan(_days(column.text.drop_null()[:1].to_pylist(), known, is_exact=True)).any():
        cells = coded(column.text)
        if not np.isnan(days := _days(cells.values, known, is_exact=True))[list(map(bool, cells.values))].any():
            return days[cells.codes], known
    # dateutil is slow, but without their times a column has few distinct dates.
    cells = coded(pc.replace_substring_regex(column.text, rf"(^|[\sT]){CLOCK}", r"\100:00", max_replacements=1))
    times = np.nan_to_num(clock_seconds(pc.extract_regex(column.text, rf"(?:^|[\sT]){CLOCK}"))) / _SECONDS_A_DAY
    is_filled, forms = np.array(list(map(bool, cells.values))), _forms(cells.values)
    readings = {form: _days(cells.values, form) for form in forms}
    n_wrong = {form: np.isnan(days[is_filled]).sum() for form, days in readings.items()}
    forms = [form for form in forms if _order(form) == _order(known) and (given or n_wrong[form] < 2)] or forms
    form = min(forms, key=n_wrong.__getitem__)
    days = readings[form]
    if (is_wrong := (np.isnan(days) & is_filled)[cells.codes] | (times > 1)).any():
        column.refuse(
            is_wrong.argmax(),
            f"holds {column.text[is_wrong.argmax()].as_py()!r}, which is not a date{f' as {form}' * (form != ISO)}. "
            f"Correct it, or pass --date-format FORMAT; or fit with --categorical or --ignore {column.flag}",
        )
    for other in forms:
        if not n_wrong[other] and (is_open := ((readings[other] != days) & is_filled)[cells.codes]).any():
            column.refuse(
                is_open.argmax(),
                f"holds {column.text[is_open.argmax()].as_py()!r}, and no date in the column shows which number is "
                f"the day. Pass --date-format '{form}' or --date-format '{other}'",
            )
    return days[cells.codes] + times, form


def middle_of_century(days: np.ndarray, column: Column) -> float:
    """For dates with two-digit years, the middle of the hundred years that keep them closest together."""
    known = np.unique(days[~np.isnan(days)])
    known = np.sort(nearest_to(known[-1] - _DAYS_A_CENTURY / 2 + 1, known))
    gaps = np.diff(known, append=known[0] + _DAYS_A_CENTURY)
    if gaps.max() < max(_CLEAR_GAP_DAYS, 2 * np.delete(gaps, gaps.argmax()).max(initial=0)):
        column.refuse(
            np.isnan(days).argmin(),
            "has a two-digit year, and the column does not show which years are of which century. "
            f"Write years with four digits, or pass --ignore {column.flag}",
        )
    return float(known[gaps.argmax()] - (_DAYS_A_CENTURY - gaps.max()) / 2)


def nearest_to(middle: float, days: np.ndarray) -> np.ndarray:
    """The days, moved by whole centuries to within fifty years of `middle`."""
    return days - _DAYS_A_CENTURY * np.round((days - middle) / _DAYS_A_CENTURY)
