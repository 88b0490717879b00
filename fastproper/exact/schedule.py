"""Which kind of round gets the time: mostly the bound that promises to end highest."""

import bisect
import math

# Shares of the time that kinds other than the leading bound get. That one gets the rest.
_TRAILING, _ANNEAL_FAR, _ANNEAL_NEAR, _ANNEAL_NEAR_FEW = 0.015, 0.7, 0.5, 0.15
_BESIDE_FIRST_PROOF, _BESIDE_NEAR_PROOF = {"anneal": 0.17, "boxes": 0.13}, {"anneal": 0.08, "boxes": 0.07}
# Once a search tree's bound is past this share of the incumbent, its proof is likely to finish.
_WITHIN_REACH = 0.5
# With this few coordinates boxes often prove the optimum at once, so they try that first, for this long.
_FEW_COORDINATES, _FIRST_SECONDS = 8, 1.0
# A bound's gain is measured since it had this share of its time. Its future reaches this many times the time run.
_MEMORY, _HORIZON = 1 / 6, 5.0


class Progress:
    """One bound, against the time that it has had."""

    def __init__(self) -> None:
        self._times, self._bounds = [0.0], [0.0]

    @property
    def bound(self) -> float:
        """The latest."""
        return self._bounds[-1]

    @property
    def spent(self) -> float:
        """Its seconds so far."""
        return self._times[-1]

    def record(self, seconds: float, bound: float) -> None:
        """After a round of this length."""
        if len(self._bounds) > 1 and self._bounds[-2] == self._bounds[-1] == bound:
            self._times[-1] += seconds
        else:
            self._times.append(self._times[-1] + seconds)
            self._bounds.append(bound)

    def promise(self, seconds: float) -> float:
        """Where it would end with this much more time, if each doubling of its time gained as much as of late."""
        if not self.spent:
            return math.inf
        gain = self.bound - self._bounds[bisect.bisect(self._times, _MEMORY * self.spent) - 1]
        return self.bound + gain * math.log1p(seconds / self.spent) / -math.log(_MEMORY)


def shares(bounds: dict[str, Progress], best: float, size: int, elapsed: float, left: float) -> dict[str, float]:
    """The share of the time for each kind of round, given the bounds that can run and the incumbent's mistakes."""
    if not bounds:
        return {"anneal": 1.0}
    is_first = "boxes" in bounds and size <= _FEW_COORDINATES and elapsed < _FIRST_SECONDS
    future = min(max(left, 0.0), _HORIZON * elapsed) / 3
    leader = "boxes" if is_first else max(bounds, key=lambda kind: bounds[kind].promise(future))
    is_near, split = bounds[leader].bound >= _WITHIN_REACH * best, dict.fromkeys(bounds, _TRAILING)
    # Branching has to climb to the packing's bound before it can pass it, but then it alone can close the gap.
    if leader == "pack" and "branch" in bounds and (is_near or bounds["branch"].spent < bounds["pack"].spent):
        leader = "branch"
    if leader == "boxes" and (is_near or is_first):
        # Boxes go straight for the proof. Their ladder stays alive in case that does not end.
        split, leader = split | (_BESIDE_NEAR_PROOF if is_near else _BESIDE_FIRST_PROOF), "prove"
    else:
        # With few coordinates annealing finds the optimum early, and can leave more time to a near proof.
        near_share = _ANNEAL_NEAR_FEW if size <= _FEW_COORDINATES else _ANNEAL_NEAR
        split |= {"anneal": near_share if is_near and leader == "branch" else _ANNEAL_FAR, leader: 0.0}
    return split | {leader: 1 - sum(split.values())}
