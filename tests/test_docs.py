"""The examples in the README and docs run as written."""

import re
from pathlib import Path

import naive
import numpy as np
import pytest
from processes import finish, start

import fastproper as fp
from fastproper import limits

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    """A page's `python` blocks, then its `bash` blocks. Blocks marked `sh` install or benchmark, and are left out."""
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})
    finish(start(["bash", "-ec", "\n".join(blocks(page, "bash"))]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_named_tests_exist(page):
    text, sources = page.read_text(), "".join(path.read_text() for path in ROOT.glob("tests/*.py"))
    assert [link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (page.parent / link).exists()] == []
    assert [name for name in re.findall(r"`(test_\w+)`", text) if f"def {name}(" not in sources] == []


def test_the_api_page_has_every_name_and_limit():
    text = (ROOT / "docs/api.md").read_text()
    stated = [*fp.__all__, *(f"{value:,}" for name, value in vars(limits).items() if name.startswith("MAX_"))]
    assert [each for each in stated if each not in text] == []


@pytest.fixture(scope="module")
def recipes():
    names = {}
    exec("\n".join(blocks(ROOT / "docs/exact.md", "python")), names)
    return names


@pytest.mark.parametrize("seed", range(12))
def test_the_depth_recipe_agrees_with_a_sweep_of_directions(recipes, seed):
    rng = np.random.default_rng(seed)
    X, point = rng.integers(0, 6, (30, 2)), rng.integers(-1, 7, 2)
    angles = np.arange(0.001, 2 * np.pi, 0.002)  # finer than any two of the grid's directions
    depth = ((X - point) @ [np.cos(angles), np.sin(angles)] >= 0).sum(axis=0).min()
    assert recipes["tukey_depth"](point, X) == (depth, depth)


@pytest.mark.parametrize("seed", range(6))
def test_the_maximum_score_recipe_attains_the_maximum(recipes, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-300, 300, (25, 2))
    y = X @ [-1, 2] + 200 * rng.logistic(size=25) >= 0
    beta, is_proved = recipes["maximum_score"](X, y)
    assert is_proved
    assert abs(beta[1]) == 1
    assert ((beta[0] + X @ beta[1:] >= 0) != y).sum() == naive.fewest_mistakes(X, 2 * y - 1)
