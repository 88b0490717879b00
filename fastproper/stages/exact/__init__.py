"""Fewest training mistakes: annealing for the answer, branch and bound for the proof."""
