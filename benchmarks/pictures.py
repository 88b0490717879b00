"""Draw the docs' pictures: python -m benchmarks.pictures docs [FOLDER]

With the FOLDER that labelled.py describes, only the picture of the review is drawn.
"""

import functools
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import fastproper as fp
from fastproper.datasets import LABEL_MODELS, make_classification

from . import labelled, peers, review
from .timing import seconds


def corrupted_points(axes):
    problem = make_classification("leverage", 3000, 2)
    points = problem.X @ problem.plane
    flipped = (points[:, 0] > 0) != (problem.y > 0)
    for chosen, colour, marker, label in (
        (problem.y > 0, "tab:orange", ".", "+1"),
        ((problem.y < 0) & ~flipped, "tab:blue", ".", "-1"),
        (flipped, "tab:blue", "x", "+1 flipped to -1"),
    ):
        axes.scatter(*points[chosen].T, c=colour, marker=marker, s=12, linewidths=0.7, alpha=0.6, label=label)
    heights = np.array([-3.5, 3.5])
    for learner, style in (("LogisticRegression", "--"), ("fastproper", "-")):
        model = peers.CLASSIFIERS[learner](problem.X, problem.y)
        across, up = model.coef_[0] @ problem.plane
        label = f"{learner}: {problem.error(model.coef_, model.intercept_):.1%} error"
        axes.plot(-(model.intercept_ + up * heights) / across, heights, style, color="black", label=label)
    axes.set(xlim=(-3.5, 3.5), ylim=(-3.5, 3.5), xticks=[], yticks=[], title=f"The best line errs on {problem.opt:.1%}")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def error_against_time(axes):
    learners = {name: peers.CLASSIFIERS[name] for name in peers.installed_classifiers()}
    learners["fastproper, refine=False"] = lambda X, y: fp.HalfspaceClassifier(refine=False).fit(X, y)
    problems = [make_classification(name, 500_000, 20) for name in LABEL_MODELS]
    for (learner, fit), marker in zip(learners.items(), "os^Dv"):
        models = [fit(problem.X, problem.y) for problem in problems]
        excess = [100 * problem.excess(model.coef_, model.intercept_) for problem, model in zip(problems, models)]
        times = [seconds(functools.partial(fit, problem.X, problem.y), 0.3) for problem in problems]
        axes.scatter(times, excess, marker=marker, alpha=0.7, label=learner)
    axes.set(xscale="log", yscale="log", xlabel="fit time (s)", ylabel="error above OPT (points)")
    axes.set_title("Ten label models, 500,000 x 20")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def suspect_digits(axes):
    """A quarter of the labels slip by one key."""
    X, _, true, _ = train_test_split(*load_digits(return_X_y=True), random_state=0)
    y = np.where(np.random.default_rng(0).random(len(true)) < 0.25, (true + 1) % 10, true)
    audit = fp.audit_labels(X, y)
    axes.set_axis_off()
    axes.set_title("The first suspects: recorded, then suggested", loc="left")
    for place, row in enumerate(audit.suspects[:12]):
        cell = axes.inset_axes((0.125 * (place % 4), 0.66 - 0.32 * (place // 4), 0.11, 0.22))
        cell.imshow(X[row].reshape(8, 8), cmap="gray_r")
        cell.set(xticks=[], yticks=[], title=f"{y[row]} \N{RIGHTWARDS ARROW} {audit.suggested[row]}")
    rates = axes.inset_axes((0.58, 0.1, 0.42, 0.8))
    axes.figure.colorbar(
        rates.imshow(audit.flip_rates, cmap="Blues", vmin=0, vmax=1), cax=rates.inset_axes((1.04, 0, 0.05, 1))
    )
    rates.set(title="Flip rates", xlabel="recorded", ylabel="true", xticks=range(10), yticks=range(10))


def rows_checked(axes):
    folder, counts = sys.argv[2], np.array([0, 25, 50, 100, 200, 300])
    axes.set_axis_off()
    for place, (name, title) in enumerate((("agnews", "News topics"), ("music", "Music genres"))):
        case, panel = labelled.case(folder, name), axes.inset_axes((0.53 * place, 0, 0.47, 1))
        audits = (review.rounds(case, np.diff(counts), seed) for seed in review.SEEDS)
        ours = [[review.accuracy(case, audit.classifier()) for audit, _ in each] for each in audits]
        panel.plot(counts, np.mean(ours, axis=0), "o-", label="fastproper")
        panel.plot(counts, review.cleanlab_after(folder, name, counts)[:, 0], "s-", label="cleanlab: fix and refit")
        best = review.accuracy(case, fp.HalfspaceClassifier().fit(case.X, case.y_true))
        panel.axhline(best, color="grey", linestyle=":", label="every label true")
        title += f": {len(case.y):,} rows, {np.mean(case.y != case.y_true):.0%} wrong"
        panel.set(title=title, xlabel="rows checked", ylabel=None if place else "test accuracy (%)")
    panel.legend(loc="lower right", frameon=False)


if __name__ == "__main__":
    from matplotlib.figure import Figure

    for draw in [rows_checked] if sys.argv[2:] else (corrupted_points, error_against_time, suspect_digits):
        figure = Figure(figsize=(7.5, 4.2), layout="constrained")
        draw(figure.subplots())
        figure.savefig(Path(sys.argv[1], draw.__name__.replace("_", "-") + ".png"), dpi=100)
