"""Compiled loops. Each fills its output and does nothing else."""
