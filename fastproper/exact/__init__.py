"""Fewest mistakes on given rows: annealing for an incumbent, and branch and bound for a proof."""
