"""Rows, their splits, their coordinates, and their storage for many passes."""
