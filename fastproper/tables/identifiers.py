"""Signs that a column tells rows apart, and measures nothing: its name, or numbers that count the rows."""

import re

import numpy as np

# Things that are issued with a number.
_ISSUED = (
    "row|record|line|serial|seq|sequence|ref|reference|case|subject|sample|patient|participant|respondent|user|member"
    "|customer|cust|client|student|roll|employee|emp|account|acct|card|order|item|product|part|invoice|receipt|ticket"
    "|transaction|booking|policy|claim|loan|contract|application|registration|document|tracking|phone|flight"
)
# Quantities that are called numbers, and words that only end in "id".
_MEASURED = (
    r".*(reynolds|\bre|mach|prandtl|nusselt|rayleigh|grashof|peclet|froude|weber|atomic|mass|copy|wave|octane)"
    r" (no|nr|num|number)|.*(paid|\baid|\bbid|acid|fluid|liquid|solid|lipid|valid|grid|hybrid|humid|\bmid|roid|covid)"
)
_ID_NAME = (
    r".*id|(.* )?id .*|(.* )?(key|identifier|no|nr|nbr)|index|idx|row ?names?|#"
    rf"|(.* )?({_ISSUED}) ?(no|nr|nbr|num|number|#)|row|record|serial|seq|obs|case|subject|patient|sno|ssn|mrn|sku"
)
# Fewer rows than the first count up by chance. A run shorter than the second may be years or ages.
_FEW_ROWS, _LONG_RUN = 12, 200
# A counter's share of distinct numbers, where a few rows were copied.
_COUNTER_SHARE = 0.98


def _is_named(name: str, pattern: str) -> bool:
    words = " ".join(re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    return bool(re.fullmatch(pattern, words)) and not re.fullmatch(_MEASURED, words)


def is_id_name(name: str) -> bool:
    """Whether this reads as id, customerID, order_no or the like."""
    return _is_named(name, _ID_NAME)


def holds_ids(name: str, numbers: np.ndarray) -> bool:
    """Whether these are whole numbers under an ID's name. `X number` is one if they are all of about one size."""
    if not is_id_name(name) and not _is_named(name, r"(.* )?(num|number|code|#)"):
        return False
    known = numbers[~np.isnan(numbers)]
    return not (known % 1).any() and (is_id_name(name) or known.max() < 2 * known.min())


def counts_rows(numbers: np.ndarray, is_first: bool) -> bool:
    """Whether these count up from 0 or 1. A first column may have been filtered or shuffled since."""
    if not is_first and 1 not in np.diff(numbers[:_FEW_ROWS]):
        return False
    known = numbers[~np.isnan(numbers)]
    if len(known) <= _FEW_ROWS:
        return False
    if not is_first:
        return bool(known[0] in (0, 1) and (np.diff(known) == 1).all())
    is_run = (known.min() in (0, 1) or len(known) > _LONG_RUN) and np.ptp(known) < 2 * len(known)
    return bool(is_run and (known == known.round()).all() and len(np.unique(known)) > _COUNTER_SHARE * len(known))
