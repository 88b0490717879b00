"""Every size limit. A request past one is refused before anything is allocated."""

import os

MAX_HERMITE_FEATURES = 10_000_000
MAX_DEGREE = 100
# A regression or a whitening factorises a square matrix of this side: 3.2 GB.
MAX_MATRIX_SIDE = 20_000
MAX_CLASSES = 1000
# Columns times scores: 4 GB of coefficients.
MAX_WEIGHTS = 500_000_000
MAX_COVER_POINTS = 10**12
MAX_THRESHOLDS = 1_000_000
# A fit keeps this many values of a memory map between passes (256 MB). More are loaded again for each.
KEPT_VALUES = 1 << 26


def check_limit(what: str, size: float, limit: int, remedy: str) -> None:
    """Raise ValueError if `size` is past `limit`. `what` holds {} where the size goes."""
    if size > limit:
        shown = f"{size:,.0f}" if size < 1e15 else f"over 1e{len(str(int(size))) - 1}"
        raise ValueError(f"{what.format(shown)}; the limit is {limit:,}. {remedy}")


def check_memory(what: str, n_bytes: int, remedy: str) -> None:
    """Raise ValueError if an array would not fit in this machine's memory."""
    if hasattr(os, "sysconf"):
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        what += " needs {} MB of this machine's memory"
        check_limit(what, n_bytes // 10**6, memory // 10**6, remedy)
