"""Ward's hierarchical clustering, in memory that is linear in the points.

Merging clusters of sizes a and b, whose centres are d apart, costs d^2 ab / (a + b). Following
nearest neighbours always leads to a pair that are each other's, and such a pair can be merged at
once (Murtagh 1983). Clusters lie in blocks of near ones, and most blocks are too far to search.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from jsdmcheck.numerics.arrays import Flags, Floats, Integers
from jsdmcheck.numerics.jit import entry, inline, kernel

BLOCK = 64


@dataclass(frozen=True)
class Tree:
    pairs: Integers  # (merges, 2): a point of each of the two clusters
    costs: Floats  # rising

    def cut(self, clusters: int) -> Integers:
        """Each point's cluster."""
        size = len(self.pairs) + 1
        first, second = self.pairs[: size - clusters].T
        links = coo_array((np.ones(first.size), (first, second)), (size, size))
        return connected_components(links, directed=False)[1].astype(np.int64)


def ward(points: Floats) -> Tree:
    order, padding = _in_blocks(points, np.arange(len(points))), -len(points) % BLOCK
    slots = np.pad(points[order], ((0, padding), (0, 0))).reshape(-1, BLOCK, points.shape[1])
    sizes = np.pad(np.ones(len(points)), (0, padding))
    pairs, costs = _merge_all(slots.transpose(0, 2, 1).copy(), sizes, len(points))
    rising = np.argsort(costs, kind="stable")
    return Tree(order[pairs[rising]], costs[rising])


def _in_blocks(points: Floats, rows: Integers) -> Integers:
    """The order of a k-d tree whose leaves are whole blocks."""
    if rows.size <= BLOCK:
        return rows
    own, half = points[rows], BLOCK * -(-rows.size // (2 * BLOCK))
    parts = np.split(rows[np.argpartition(own[:, own.var(axis=0).argmax()], half)], [half])
    return np.concatenate([_in_blocks(points, part) for part in parts])


@entry("the clustering")
def _merge_all(centres: Floats, sizes: Floats, count: int) -> tuple[Integers, Floats]:
    """`centres` is by block, axis and place in the block. An empty slot has size 0."""
    blocks, axes, _ = centres.shape
    boxes, least = np.empty((2, axes, blocks)), np.empty(blocks)
    for block in range(blocks):
        _enclose(block, centres, sizes, boxes, least)
    pairs, costs = np.empty((count - 1, 2), np.int64), np.empty(count - 1)
    chain, links = np.zeros(count, np.int64), np.full(count, np.inf)
    free, floors, squares = sizes > 0, np.empty(blocks), np.empty(BLOCK)
    top, free[0] = 0, False
    for step in range(count - 1):
        while True:
            own = chain[top]
            _floors(own, centres, sizes, boxes, least, floors)
            other, cost = _nearest(own, links[top], centres, sizes, free, floors, squares)
            if other < 0:
                break
            top += 1
            chain[top], links[top], free[other] = other, cost, False
        kept, gone = chain[top - 1], chain[top]
        pairs[step, 0], pairs[step, 1], costs[step] = kept, gone, links[top]
        _absorb(kept, gone, centres, sizes)
        for slot in (kept, gone):
            _enclose(slot // BLOCK, centres, sizes, boxes, least)
        free[kept], top = top > 1, max(top - 2, 0)  # Alone in the chain, it starts the next one.
    return pairs, costs


@kernel
def _absorb(kept: int, gone: int, centres: Floats, sizes: Floats) -> None:
    share = sizes[gone] / (sizes[kept] + sizes[gone])
    ours, theirs = centres[kept // BLOCK, :, kept % BLOCK], centres[gone // BLOCK, :, gone % BLOCK]
    for axis in range(ours.size):
        ours[axis] += share * (theirs[axis] - ours[axis])
    sizes[kept], sizes[gone] = sizes[kept] + sizes[gone], 0


@kernel
def _enclose(block: int, centres: Floats, sizes: Floats, boxes: Floats, least: Floats) -> None:
    """A block's bounding box, and the size of its smallest cluster."""
    least[block] = sizes.size
    for axis in range(centres.shape[1]):
        boxes[0, axis, block] = np.inf
        boxes[1, axis, block] = -np.inf
    for i in range(BLOCK):
        if sizes[block * BLOCK + i] > 0:
            least[block] = min(least[block], sizes[block * BLOCK + i])
            for axis in range(centres.shape[1]):
                boxes[0, axis, block] = min(boxes[0, axis, block], centres[block, axis, i])
                boxes[1, axis, block] = max(boxes[1, axis, block], centres[block, axis, i])


@kernel
def _floors(
    own: int, centres: Floats, sizes: Floats, boxes: Floats, least: Floats, floors: Floats
) -> None:
    """For each block, the least that a merge with any of its clusters could cost."""
    for block in range(floors.size):
        floors[block] = 0
    for axis in range(centres.shape[1]):
        here = centres[own // BLOCK, axis, own % BLOCK]
        low, high = boxes[0, axis], boxes[1, axis]
        for block in range(floors.size):
            gap = max(low[block] - here, here - high[block], 0.0)
            floors[block] += gap * gap
    for block in range(floors.size):
        floors[block] *= sizes[own] * least[block] / (sizes[own] + least[block])


@kernel
def _nearest(
    own: int, best: float, centres: Floats, sizes: Floats, free: Flags, floors: Floats, sq: Floats
) -> tuple[int, float]:
    """The cheapest partner outside the chain and its cost, or -1 if none beats `best`."""
    found, home, size = -1, own // BLOCK, sizes[own]
    for turn in range(floors.size):
        block = home + turn - (floors.size if home + turn >= floors.size else 0)
        if not floors[block] < best:
            continue
        _squares(centres[home, :, own % BLOCK], centres[block], sq)
        others, hits = sizes[block * BLOCK :], 0
        for i in range(BLOCK):  # This pass vectorises, and usually spares the next.
            hits += sq[i] * size * others[i] < best * (size + others[i]) * (others[i] > 0)
        for i in range(BLOCK if hits else 0):
            cost = sq[i] * size * others[i] / (size + others[i])
            if cost < best and free[block * BLOCK + i]:
                found, best = block * BLOCK + i, cost
    return found, best


@inline
def _squares(centre: Floats, block: Floats, squares: Floats) -> None:
    for i in range(squares.size):
        squares[i] = 0
    for axis in range(centre.size):
        here, row = centre[axis], block[axis]
        for i in range(squares.size):
            squares[i] += (row[i] - here) * (row[i] - here)
