"""Held-out rows: comparing candidates, and estimating the error of the one that is chosen."""
