"""Running HiGHS. It returns error codes and does not raise."""

import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

lazy import highspy

from ..runtime.team import result_of

_OPTIONS: dict[str, Any] = {"output_flag": False, "presolve": "off", "solver": "simplex", "threads": 1}


def new_simplex(**options: float) -> Any:
    """A quiet simplex solver on one thread, with these further options."""
    highs = highspy.Highs()
    for name, value in (_OPTIONS | options).items():
        if highs.setOptionValue(name, value) == highspy.HighsStatus.kError:
            raise RuntimeError(f"HiGHS refuses {name}={value}")
    return highs


def solve(highs: Any) -> bool:
    """Run it until it ends or Ctrl-C comes. Returns whether it found an optimum."""
    abandoned = threading.Event()
    highs.cbSimplexInterrupt.subscribe(lambda event: event.interrupt(abandoned.is_set()))
    # HiGHS fixes its thread count for each calling thread; a new one leaves the user's own solves free.
    with ThreadPoolExecutor(1) as pool:
        try:
            result_of(pool.submit(highs.run))
        finally:
            abandoned.set()
    highs.cbSimplexInterrupt.clear()
    return bool(highs.getModelStatus() == highspy.HighsModelStatus.kOptimal)
