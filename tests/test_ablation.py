"""The ablation's figures are true only if a variant changes what it says, and for no longer than it runs."""

import pytest
from commands import LABELS, X

import fastproper as fp
from benchmarks.ablation import VARIANTS, edited
from fastproper.plan import probe_rows


def test_without_starts_algorithm_1_does_not_run():
    with VARIANTS["no starts"].change():
        without = fp.HalfspaceClassifier().fit(X, LABELS).timings_
    assert set(fp.HalfspaceClassifier().fit(X, LABELS).timings_) - set(without) >= {"regression", "influence", "cover"}


def test_an_edit_lasts_for_its_block_and_must_match_the_source():
    before = probe_rows(1)
    with edited(probe_rows, "return", "return 1 +"):
        assert probe_rows(1) == before + 1
    assert probe_rows(1) == before
    with pytest.raises(ValueError, match="0 times"), edited(probe_rows, "no such text", ""):
        pass
