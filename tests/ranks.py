"""Run by test_batch.py under mpiexec: every learner on awkward shards."""

import numpy as np
import pandas as pd
import pytest
from mpi4py import MPI
from scipy import sparse

import fastproper as fp

comm = MPI.COMM_WORLD
problem = fp.datasets.make_classification("decoy", 60_000, 8)
X, y = problem.X, problem.y
index = np.arange(len(y))
SHARDS = {
    "uneven": np.minimum(index // 500, comm.size - 1),
    "empty": np.full(len(y), comm.size - 1),
    "one class": np.where(y > 0, 0, 1),
}


def fit(model, mine, features=X, target=y):
    model.fit(features[mine], target[mine], comm=comm)
    assert all(
        np.array_equal(each, model.predict(features[:3000])) for each in comm.allgather(model.predict(features[:3000]))
    )
    if hasattr(model, "coef_"):
        assert all(np.array_equal(each, model.coef_) for each in comm.allgather(model.coef_))
    return model


few = index < 900
proved = fp.ExactHalfspaceClassifier(100).fit(X[few, :3], y[few]).n_errors_
for name, owner in SHARDS.items():
    mine = owner == comm.rank
    for model, most in (
        (fp.HalfspaceClassifier(), 0.001),
        (fp.HalfspaceClassifier(n_components=4, refine=False), 0.03),
        (fp.PTASClassifier(), 0.02),
    ):
        assert problem.excess(fit(model, mine).coef_, model.intercept_) < most, (name, model)
    assert fit(fp.PolynomialClassifier(class_weight="balanced"), mine).score(X, y) > 0.8
    target = np.maximum(X[:, 0] - 1, 0)
    assert fit(fp.NeuronRegressor(), mine, target=target).score(X, target) > 1 - 1e-6
    exact = fit(fp.ExactHalfspaceClassifier(100), mine & few, X[:, :3])
    assert (exact.n_errors_, exact.is_optimal_) == (proved, True)

# Too many columns for boxes: the ranks share the branching on conflicts, and then groups of rows.
wide = fp.datasets.make_classification("random", 70, 9)
alone = fp.ExactHalfspaceClassifier(100).fit(wide.X, wide.y)
shared = fp.ExactHalfspaceClassifier(100).fit(wide.X[comm.rank :: comm.size], wide.y[comm.rank :: comm.size], comm=comm)
assert (shared.n_errors_, shared.is_optimal_) == (alone.n_errors_, True)
wide = fp.datasets.make_classification("random", 4000, 12)
shared = fp.ExactHalfspaceClassifier(2).fit(wide.X[comm.rank :: comm.size], wide.y[comm.rank :: comm.size], comm=comm)
assert len(set(comm.allgather(shared.lower_bound_))) == 1
assert 0 < shared.lower_bound_ <= 4000 / 14 < shared.n_errors_

many = fp.datasets.make_multiclass("cubic", 20_000, 8, 4)
padding = sparse.random_array((20_000, 2000), density=0.001, random_state=0)
for owner in (index[:20_000] % comm.size, np.full(20_000, comm.size - 1), np.minimum(many.y, comm.size - 1)):
    for features, least in ((many.X, 0.98), (sparse.hstack([many.X, padding], "csr"), 0.95)):
        model = fit(fp.HalfspaceClassifier(max_features=None), owner == comm.rank, features, many.y)
        assert model.score(features, many.y_planted) > least
for owner in (index[:20_000] % comm.size, np.full(20_000, comm.size - 1)):
    features = sparse.hstack([many.X, padding], "csr")
    model = fit(fp.HalfspaceClassifier(max_features=2), owner == comm.rank, features, many.X[:, 1] > many.X[:, 4])
    assert np.flatnonzero(model.coef_).tolist() == [1, 4]
# Groups that lie on both ranks, or on one: the rows set aside are whole groups, and the same for any sharing.
estimates = [
    fp.HalfspaceClassifier().fit(X[mine], y[mine], groups=(index // 10)[mine].astype(str), comm=comm).error_estimate_
    for mine in (index % comm.size == comm.rank, SHARDS["empty"] == comm.rank)
]
assert {(each.n_rows, 10 * each.n_groups) for each in estimates} == {(estimates[0].n_rows,) * 2}
with pytest.raises(ValueError, match="Some ranks pass groups"):
    fp.HalfspaceClassifier().fit(X, y, groups=index if comm.rank else None, comm=comm)
copied = fit(fp.HalfspaceClassifier(), index[:4000] // 2000 == comm.rank, X[index[:4000] % 200], y[index[:4000] % 200])
assert copied.error_estimate_.n_rows < 30

with pytest.raises((ValueError, RuntimeError), match="X contains NaN at row 0"):
    fp.HalfspaceClassifier().fit(X * (np.nan if comm.rank == 1 else 1), y, comm=comm)

for names in (["a", "b", "c"], [0, 1, 2]):
    frame = pd.DataFrame(X[few, :3], columns=names)
    with pytest.raises(ValueError, match=f"Column 0 of X is {names[0]!r} on rank 0, but {names[2]!r} on rank 1"):
        fp.HalfspaceClassifier().fit(frame.iloc[:, ::-1] if comm.rank else frame, y[few], comm=comm)
shard = pd.DataFrame(X[few, :3], columns=["a", "b", "c"]) if comm.rank else np.empty((0, 3))
named = fp.HalfspaceClassifier().fit(shard, y[: len(shard)], comm=comm)
assert named.feature_names_in_.tolist() == ["a", "b", "c"]

# Only the weights of all ranks together say whether a class has none.
assert fp.HalfspaceClassifier().fit(X, y, y == (1 if comm.rank else -1), comm=comm).coef_.any()
assert (fp.HalfspaceClassifier().fit(X, y, (y > 0) * comm.rank, comm=comm).predict(X) == 1).all()

# A communicator of one rank is not a sign of a mismatched launcher.
assert fp.ExactHalfspaceClassifier(100).fit(X[few, :3], y[few], comm=MPI.COMM_SELF).n_errors_ == proved


def fail_late(stage, done):
    if stage == "localisation":
        raise OSError("the log is full")


with pytest.raises((OSError, RuntimeError), match="the log is full"):
    fp.HalfspaceClassifier(verbose=fail_late).fit(X, y, comm=comm)
print("agreed")
