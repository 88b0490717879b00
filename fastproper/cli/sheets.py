"""The sheet that a reviewer fills in: writing one, reading it back, and keeping its answers from harm."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..tables.formats import read_table
from ..tables.layout import Dialect, NoRowsError
from ..tables.tables import Table
from ..tables.workbooks import is_workbook
from .output import unused_name, write_records

_HOW = "Under verified write the true label ({} if you cannot tell). A blank means not checked."
_OURS = ("row", "recorded", "suggested", "verified", "fingerprint", "how to answer")
# A spreadsheet's cell holds 32,767 characters, and spills the rest into new rows.
_CELL_LENGTH = 30_000
_HEAD_BYTES = 1 << 18
_FINGERPRINT, _HEADER = rb"(?i)\bfp_[0-9a-f]{10}\b", rb"(?im)^(?=.*\brow\b).*\bverified\b"


class Line(NamedTuple):
    """The cells that are read back. `fingerprint` is None if the sheet has no such column."""

    row: str
    verified: str
    fingerprint: str | None


def write_sheet(path: str, ours: dict[str, Sequence[object]], cells: dict[str, list[str]], unknown: str) -> None:
    """`ours` has the columns row, recorded, suggested and fingerprint. The table's own `cells` follow the first."""
    n_rows, columns = len(ours["row"]), {"row": ours["row"]}
    for name, column in cells.items():
        columns[unused_name(name, [*_OURS, *columns])] = [cell[:_CELL_LENGTH] for cell in column]
    ours = ours | {"verified": [""] * n_rows, "how to answer": [_HOW.format(unknown)] * n_rows}
    columns |= {name: ours[name] for name in _OURS}
    write_records(path, zip(*([name, *each] for name, each in columns.items())), for_excel=True)


def _read(path: str) -> Table:
    return read_table(path, Dialect(header=True, quote='"'), 1, ["row", "verified"], as_written=True)


def read_sheet(path: str) -> list[Line]:
    """The lines that hold anything, in the sheet's order."""
    try:
        table = _read(path)
    except NoRowsError:
        return []
    except ValueError as error:
        problem = re.split(r"\. [^.]*[Pp]ass --", str(error))[0]  # those options describe DATA
        raise ValueError(f"{problem}. Save the sheet as CSV UTF-8, with one row of names") from None
    names = [table.find(name) for name in Line._fields]
    if None in names[:2]:
        raise ValueError(f"{path} needs the columns 'row' and 'verified', which --to-check writes")
    if table.find("verified_1") and sum(name.casefold() == "verified" for name in table.header or []) > 1:
        raise ValueError(f"{path} has more than one column 'verified'; rename those that do not hold the answers")
    columns = [table[name].written.fill_null("").to_pylist() if name else [None] * table.n_rows for name in names]
    # Sheets that were pasted together repeat the header.
    return [Line(*cells) for cells in zip(*columns) if any(cells) and cells[0].casefold() != "row"]


def refuse_answered(path: str) -> None:
    """Raise ValueError if this file is a sheet with answers, or a sheet that cannot be read."""
    if not os.path.isfile(path):
        return
    with open(path, "rb") as stream:
        head = stream.read(_HEAD_BYTES).replace(b"\0", b"")  # without its zeros, UTF-16 reads as ASCII
    has_fingerprints = re.search(_FINGERPRINT, head)
    if not has_fingerprints and not re.search(_HEADER, head) and not is_workbook(path):
        return
    try:
        table = _read(path)
        # A table from --corrected may have columns of the user's with a sheet's names.
        is_corrected = table.names[-1].startswith("suspicion") and not table.find("recorded")
        is_sheet = has_fingerprints or (table.find("row") and table.find("verified") and not is_corrected)
        if not is_sheet or not any(line.verified for line in read_sheet(path)):
            return
    except NoRowsError:
        return
    except ValueError:
        pass
    raise ValueError(f"{path} seems to hold a reviewer's answers, so it is not overwritten. Choose another name")
