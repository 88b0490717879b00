"""The default learner's steps, one at a time: starts, race, vote and ranking."""

import numpy as np
import pytest

import fastproper as fp
from fastproper.data.rows import Rows
from fastproper.data.spreads import Spreads
from fastproper.data.whitening import Whitening
from fastproper.runtime.team import Team
from fastproper.stages import race
from fastproper.stages.courses import WIDTHS, Entry, narrowing_course
from fastproper.stages.descents import Descents
from fastproper.stages.patch import Step
from fastproper.stages.ranking import best_turn, ranking_gains
from fastproper.stages.ridge import best_logistic
from fastproper.stages.validation import Candidate, Folds, best_of
from fastproper.stages.vote import consensus, plausible, vote


class Arena:
    """A label model in its own hidden coordinates, so that a plane is (u, v, noise, intercept)."""

    def __init__(self, name, team):
        self.problem = fp.datasets.make_classification(name, 20_000, 3)
        self.basis = np.column_stack([self.problem.plane, np.cross(*self.problem.plane.T)])
        self.rows = Rows.of(self.problem.X @ self.basis, self.problem.y > 0, None, 0, team)
        identity = Whitening(Spreads(np.zeros(3), np.ones(3)), np.ones(3), np.eye(4), np.ones(3), 1.0, np.zeros(3))
        self.descents, self.folds = Descents(self.rows, identity), Folds(self.rows, identity)
        self.logistic = best_logistic(self.descents, self.folds)
        self.course = narrowing_course(self.descents, self.folds, self.logistic, [])

    def everywhere(self, plane):
        return self.folds.everywhere(np.array(plane, float)).copy()

    def race(self, *planes, first_steps=(0, 0)):
        planes = [self.everywhere(plane) if np.ndim(plane) == 1 else plane for plane in planes]
        entries = [Entry(self.folds.judge(each), self.course.raced[first]) for each, first in zip(planes, first_steps)]
        return race.race(self.descents, self.folds, self.course._replace(entries=entries))

    def excess(self, plane):
        return 100 * self.problem.excess(self.basis @ plane[:-1], plane[-1])


@pytest.fixture
def team():
    with Team() as team:
        yield team


def test_the_logistic_fit_enters_first_and_every_start_enters(team):
    arena, starts = Arena("slab", team), np.eye(4)[:3]
    entered = narrowing_course(arena.descents, arena.folds, arena.logistic, list(starts)).entries
    assert entered[0].start is arena.logistic
    assert {tuple(each.start.planes[0]) for each in entered} >= set(map(tuple, starts))


def test_starts_that_meet_merge(team):
    (path,) = Arena("random", team).race([1, 0.3, 0, 0], [1, -0.3, 0.2, 0.1])
    assert [each.step.width for each in path] == WIDTHS[: len(path)].tolist()


def test_the_better_optimum_wins_and_is_finished(team):
    arena = Arena("decoy", team)
    paths = arena.race([-1, 0, 0, -1.3], [1, 0.1, 0.1, -0.7])
    assert len(paths) == 2
    won = race.finish(arena.descents, arena.folds, arena.course, race.winner(arena.descents, arena.folds, paths))
    assert won[-1].step.width < paths[1][-1].step.width
    assert arena.excess(consensus(best_of(won).planes)) < 0.1 < arena.excess(best_of(paths[0]).planes[0])


def test_a_start_is_not_merged_into_a_path_with_a_lost_fold(team):
    arena = Arena("cubic", team)
    lost = arena.everywhere([1, 0, 0, 0])
    lost[1:] = [-1, 0, 0, -1.2]
    best = best_of(map(best_of, arena.race(lost, [1, 0, 0, 0], first_steps=(1, 2))))
    assert max(map(arena.excess, best.planes)) < 0.5


def test_only_ties_vote_and_the_better_count_more(team):
    folds = Arena("random", team).folds

    def candidate(n_mistakes):
        return Candidate(np.eye(4)[:1], np.arange(len(folds.codes)) < n_mistakes, n_mistakes, Step())

    tied = vote(folds, [candidate(103), candidate(105), candidate(100), candidate(101)])
    assert [each.error for each in tied.candidates] == [100, 101, 103]
    np.testing.assert_allclose(tied.shares, np.exp([0, -0.5, -1.5]))


def test_consensus_leaves_out_another_optimum():
    np.testing.assert_allclose(consensus(np.array([[-1, 0, 0], [3, 0.3, 0], [1, -0.1, 0]])), [2, 0.1, 0])


@pytest.mark.parametrize(
    ("name", "plane", "turns"), [("logistic", [0, 1, 0, -9], True), ("leverage", [1, 0, 0, 0], False)]
)
def test_a_plane_turns_only_if_that_is_cheap(team, name, plane, turns):
    arena, plane = Arena(name, team), np.array(plane, float)
    gains = ranking_gains(arena.folds, list(arena.everywhere(plane)), arena.logistic)
    turn = best_turn(arena.descents.whole, arena.rows, plane, arena.logistic.planes[0], gains)
    assert (turn.share > 0) == turns
    assert arena.excess(turn.of(plane, arena.logistic.planes[0])) < 0.3


def test_training_rows_rule_out_a_biased_width(team):
    arena = Arena("leverage", team)
    right, near, far = (arena.folds.judge(arena.everywhere([1, 0, 0, b]), Step(width=0.1)) for b in (0, 0.001, 0.05))
    kept = plausible(arena.descents.whole, arena.folds, [arena.logistic, far, right, near])
    assert [id(each) for each in kept] == [id(right), id(near)]
