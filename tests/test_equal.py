"""The merging of equal rows."""

import numpy as np
import pytest

from fastproper.data.equal import first_with_key, merge_equal_rows, merge_signed_rows
from fastproper.runtime.team import Team


@pytest.mark.parametrize("n_values", [1, 7, 10**15])
def test_each_key_points_to_its_first(rng, n_values):
    keys = rng.integers(n_values, size=300).astype(np.uint64)
    assert first_with_key(keys).tolist() == [keys.tolist().index(key) for key in keys.tolist()]


def test_rows_merge_only_with_those_of_their_target():
    X, y = np.array([[1.0], [2.0], [1.0], [1.0]]), np.array([5.0, 5.0, 6.0, 5.0])
    with Team() as team:
        merged = merge_equal_rows(X, y, np.array([1.0, 2.0, 4.0, 8.0]), team)
    assert np.column_stack(merged).tolist() == [[1, 5, 9], [2, 5, 2], [1, 6, 4]]


def test_unlike_rows_with_one_digest_stay_apart():
    """A digest is of the values as float64, which these share. Merged, they would make a false lower bound."""
    X = 2**60 + np.array([[0], [1], [0]])
    with Team() as team:
        rows, net, unavoidable = merge_signed_rows(X, np.array([3.0, -2.0, -1.0]), team)
    assert (rows.tolist(), net.tolist(), unavoidable) == ([0, 1], [2, -2], 1)
