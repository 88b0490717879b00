"""Whole algorithms, as chains of stages."""
