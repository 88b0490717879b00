"""Depth-first branch and bound on conflicts."""

import numpy as np

from ..runtime.jit import kernel
from .conflicts import COUNT, FORCED, WORK, pack_conflicts

# A row's state at a node of `branch`.
FREE, RIGHT, GIVEN_UP = 0.0, 1.0, 2.0
# Why `branch` returned: no node or no work is left, a node is half done, the stack is full, or no conflict was proved
# at the top node.
RESTED, PAUSED, FULL, LEAF = range(4)


@kernel
def split_node(
    nodes: np.ndarray, top: int, conflicts: np.ndarray, forced: float, room: np.ndarray, prices: np.ndarray
) -> int:
    """Replace the top node by a child for each free row of the conflict that has fewest. Returns the new top.

    Each child gives up its row, and keeps the dearer ones right.
    """
    node, chosen, fewest = nodes[top - 1].copy(), 0, np.inf
    for k in range(len(conflicts)):
        n_free = 0
        for row in conflicts[k]:
            n_free += row >= 0 and node[row] == FREE
        if n_free < fewest:
            chosen, fewest = k, n_free
    for child in range(top - 1, top - 1 + int(fewest)):
        dearest = -1
        for row in conflicts[chosen]:
            if row >= 0 and node[row] == FREE and (dearest < 0 or prices[row] > prices[dearest]):
                dearest = row
        for i in range(len(node)):
            nodes[child, i] = node[i]
        nodes[child, dearest], nodes[child, -1] = GIVEN_UP, max(node[-1], forced + room[dearest])
        node[dearest] = RIGHT
    return top - 1 + int(fewest)


@kernel
def branch(
    finder: tuple[np.ndarray, ...],
    weight: np.ndarray,
    prices: np.ndarray,
    nodes: np.ndarray,
    top: int,
    is_resumed: bool,
    cutoff: float,
    least: float,
    room: np.ndarray,
    found: np.ndarray,
    tally: np.ndarray,
) -> tuple[int, float, int]:
    """Depth-first branch and bound on conflicts. Returns the new top, the least bound of any closed node, and why.

    A node holds each row's state, and then its bound: the weight given up, plus what conflicts force among the rest.
    `finder` is the first arguments of `pack_conflicts`, up to the costs.
    """
    cost = finder[-1]
    while top > 0 and tally[WORK] > 0:
        node = nodes[top - 1]
        if top + found.shape[1] > len(nodes) and not is_resumed:
            return top, least, FULL
        if not is_resumed:
            tally[FORCED], tally[COUNT], tally[WORK] = 0.0, 0, tally[WORK] - 20 * len(weight)
            found[0, 0] = -1
            for i in range(len(weight)):
                room[i] = weight[i] if node[i] == FREE else np.inf
                cost[i] = prices[i] if node[i] == FREE else 0.0 if node[i] == RIGHT else np.inf
                tally[FORCED] += weight[i] if node[i] == GIVEN_UP else 0.0
        if node[-1] < cutoff and not pack_conflicts(*finder, room, 0.0, cutoff, found, tally):
            return top, least, PAUSED
        is_resumed, forced, is_narrowed = False, tally[FORCED], False
        node[-1] = max(node[-1], forced)
        if node[-1] >= cutoff:
            top, least = top - 1, min(least, node[-1])
            continue
        if tally[COUNT] == 0:
            return top, least, LEAF
        # A row that would cost too much to give up must be right. Conflicts that use it up then come cheaper.
        for i in range(len(weight)):
            if node[i] == FREE and forced + room[i] >= cutoff:
                node[i], least, is_narrowed = RIGHT, min(least, forced + room[i]), True
        if not is_narrowed:
            top = split_node(nodes, top, found[: int(tally[COUNT])], forced, room, prices)
    return top, least, RESTED
