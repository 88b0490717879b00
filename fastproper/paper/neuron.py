"""Algorithm 3: Algorithm 1's subspace and cover, scored by the square loss of one neuron."""

import numpy as np

from ..data.rows import Rows
from ..data.whitening import Whitening
from .activations import Activation
from .algorithm1 import COVER_REACH, Settings
from .cover_search import distinct_directions
from .neuron_search import N_NEURONS, Neuron, SquareLoss, best_neurons
from .reduction import Reduction, reduce_dimension

_COVER_ROWS = 20_000
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COORDINATE = 10_000, 100
# Beyond this many rows, sampling raises the loss by about 0.02%.
_ENOUGH_ROWS, _ENOUGH_ROWS_PER_COORDINATE = 1_000_000, 5000
# As shares of the target's variance: when a descent ends, on the sample and on all rows.
_ROUGH, _FINE = 1e-6, 1e-11
# An optimum goes on to all rows if its loss on the sample is within this factor of the best.
_CONTENDER = 1.1


def learn_neuron(
    rows: Rows, whitening: Whitening, activation: Activation, settings: Settings, refine: bool
) -> tuple[Neuron, Reduction]:
    """The best neuron over the cover; with `refine`, the best of its top few after a descent in all dimensions."""
    team, epsilon = rows.team, settings.epsilon
    max_dim = settings.cover_dim(whitening.rank)
    (reduction,) = reduce_dimension(
        rows, whitening, settings.degree, ("l2",), threshold=settings.least_influence, max_dim=max_dim, labels=False
    )
    with team.stage("cover"):
        some = rows.sample(max(_COVER_ROWS, 20 / epsilon**2))
        points, y, weight = whitening.points(some, reduction.search_basis, COVER_REACH)
        planes = best_neurons(points, y, weight, activation, epsilon, rows)
        starts = team.share(np.column_stack([planes[:, :-1] @ reduction.search_basis.T, planes[:, -1]]))
    with team.stage("polish"):
        whole = SquareLoss(rows, whitening, activation, max(_ENOUGH_ROWS, _ENOUGH_ROWS_PER_COORDINATE * whitening.rank))
        if not refine:
            return whole.evaluate(starts[0]), reduction
        n_sample = _SAMPLE_ROWS + _SAMPLE_ROWS_PER_COORDINATE * whitening.rank
        sample = whole if rows.count < 2 * n_sample else SquareLoss(rows, whitening, activation, n_sample)
        rough = sorted((sample.polish(start, _ROUGH) for start in starts), key=lambda neuron: neuron.loss)
        normals = np.array([neuron.plane / np.linalg.norm(neuron.plane) for neuron in rough])
        contenders = [rough[k] for k in team.share(distinct_directions(normals, N_NEURONS))]
        polished = [
            whole.polish(each.plane, _FINE) for each in contenders if each.loss <= _CONTENDER * abs(rough[0].loss)
        ]
        return min(polished, key=lambda neuron: neuron.loss), reduction
