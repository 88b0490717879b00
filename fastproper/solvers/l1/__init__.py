"""Exact least absolute deviations: Huber descent, Newton, HiGHS, then a duality check."""
