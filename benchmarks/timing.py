"""Timing and printing for the scripts."""

import time


def seconds(call, budget=1.0):
    """The best of as many runs as fit in the budget. A first run of over twice the budget stands alone."""
    time.sleep(0.15)  # BLAS threads spin for a while after the last call, and would slow this one
    times = []
    while sum(times) < budget or (len(times) < 3 and sum(times) < 2 * budget):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def shown(duration):
    return f"{duration:.3g} s" if duration >= 0.1 else f"{1e3 * duration:.3g} ms"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names):
    print()
    print_row(*names)
    print("|---" * len(names) + "|")
