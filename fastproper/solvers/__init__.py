"""Optimisers that know nothing of the pipeline."""
