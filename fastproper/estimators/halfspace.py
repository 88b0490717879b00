"""The default learner."""

from typing import Any

from ..checks import check_between, check_choice, check_integer
from ..stages.polynomial import LOSSES
from ..stages.proper import Settings, learn_halfspace
from ..stages.rows import Rows
from ..stages.whitening import fit_whitening
from .base import LinearClassifier


class HalfspaceClassifier(LinearClassifier):
    """Algorithm 1."""

    def __init__(
        self,
        degree: int | str = "auto",
        loss: str = "auto",
        n_components: int | str = "auto",
        epsilon: float = 0.05,
        delta: float = 0.05,
        *,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: Any = 0,
    ) -> None:
        self.degree = degree
        self.loss = loss
        self.n_components = n_components
        self.epsilon = epsilon
        self.delta = delta
        self.class_weight = class_weight
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_integer(self.degree, "degree", 1, "auto")
        check_choice(self.loss, "loss", ("auto", *LOSSES))
        check_integer(self.n_components, "n_components", 1, "auto")
        check_between(self.epsilon, "epsilon", 0, 1)
        check_between(self.delta, "delta", 0, 1)

    def _learn(self, rows: Rows) -> None:
        team = rows.team
        with team.stage("whitening"):
            whitening = fit_whitening(rows)
        settings = Settings(self.degree, self.loss, self.n_components, self.epsilon, self.delta)
        proper = learn_halfspace(rows, whitening, settings)
        self.polynomial_, self.subspace_ = proper.reduction.in_user_units(whitening)
        self._set_halfspace(*whitening.to_user(proper.planes[0]), team)
