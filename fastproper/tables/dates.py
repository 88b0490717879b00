"""A column of dates as days since 1970."""

import itertools
from datetime import UTC, datetime

import numpy as np

from .cells import Column, coded

ISO = "ISO 8601"
_ORDERS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d")
_DAYS = (
    *(order.replace("-", mark) for order in _ORDERS for mark in "-/."),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%Y-%m"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_FORMATS = (ISO, *map("".join, itertools.product(_DAYS, _TIMES)))
_SECONDS_A_DAY, _DAYS_A_CENTURY = 86_400, 36_525
# Two-digit years show where their century starts only by a gap of this many days, twice as long as any other.
_CLEAR_GAP_DAYS = 3652


def _day(text: str, form: str) -> float:
    """Every format also takes ISO 8601. A time without a zone is in UTC. NaN if the text is no such date."""
    try:
        is_iso = form == ISO or (text[4:5] == text[7:8] == "-" and not form.startswith("%Y"))
        moment = datetime.fromisoformat(text) if is_iso else datetime.strptime(text, form)
    except ValueError:
        return np.nan
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() / _SECONDS_A_DAY


def read_dates(column: Column, given: str | None) -> tuple[np.ndarray, str]:
    """Each row's day, or NaN where it is missing; and the format, which must be the only one that fits."""
    cells = coded(column.text)
    is_filled = np.array(list(map(bool, cells.values)))
    first = cells.values[is_filled.argmax()]
    forms = [given] if given else [form for form in _FORMATS if not np.isnan(_day(first, form))]
    forms = [ISO] if ISO in forms or not forms else forms
    readings = {form: np.array([_day(value, form) for value in cells.values]) for form in forms}
    form = min(forms, key=lambda each: np.isnan(readings[each]).sum())
    days = readings[form]
    if (is_wrong := np.isnan(days) & is_filled).any():
        row = is_wrong[cells.codes].argmax()
        column.refuse(
            row,
            f"holds {cells.values[cells.codes[row]]!r}, which is not a date as {form} writes it. "
            f"Correct it, or pass --date-format FORMAT; or fit with --categorical or --ignore {column.flag}",
        )
    for other, other_days in readings.items():
        if not np.isnan(other_days[is_filled]).any() and (other_days != days)[is_filled].any():
            column.refuse(
                is_filled[cells.codes].argmax(),
                f"holds {first!r}, and no date in the column shows which number is the day. "
                f"Pass --date-format '{form}' or --date-format '{other}'",
            )
    return days[cells.codes], form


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
