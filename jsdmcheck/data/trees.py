"""The phylogenetic correlation of the species, from a tree or from taxonomic ranks."""

import io
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from jsdmcheck.data.table import Table, loosely
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.text import MAX_TABLE_BYTES, read_text

DEEPEST = 50_000  # nested brackets; the reader recurses


def read_tree(source: object, species: Sequence[str]) -> tuple[Floats, str]:
    """The correlation, and a note on the tree that was used."""
    if not isinstance(source, str | Path):
        raise InputError("data.tree must be the path of a Newick or NEXUS file.")
    tree, *others = _parse(Path(source))
    tips = [tip for tip in tree.leaf_node_iter() if tip.taxon]
    position = _match(tips, species, source)
    lengths = [node.edge.length for node in tree.preorder_node_iter()][1:]
    equal = all(length is None for length in lengths)
    if not equal and not all(length is not None and 0 <= length < np.inf for length in lengths):
        raise InputError(f"{source}: some branch lengths are missing or negative. Correct them.")
    shared = _shared_depths(tree, position, equal)
    shared -= shared.min()  # The path down to the species' common ancestor says nothing.
    depth = np.diag(shared)
    for j in np.flatnonzero(depth <= 0)[:1]:
        raise InputError(
            f"{source}: {species[j]!r} lies at the root, so it has no branch to share."
        )
    note = (
        f"The tree is {'the first of those' if others else 'that'} in {Path(source).name}"
        + (f", pruned from {len(tips):,} tips" if len(tips) > len(species) else "")
        + (". It has no branch lengths, so each was taken as 1." if equal else ".")
    )
    return shared / np.sqrt(np.outer(depth, depth)), note


def _parse(path: Path) -> list[Any]:
    """The first two trees."""
    import dendropy

    text, limit = read_text(path, MAX_TABLE_BYTES).strip(), sys.getrecursionlimit()
    schema = "nexus" if text[:6].upper() == "#NEXUS" else "newick"
    sys.setrecursionlimit(DEEPEST)
    try:
        stream = io.StringIO(text.removesuffix(";") + ";", newline=None)
        reader = dendropy.Tree.yield_from_files([stream], schema, preserve_underscores=True)
        trees = list(islice(reader, 2))
    except Exception as error:  # Its errors have no common class.
        problem = str(error).partition("\n")[0][:200]
        raise InputError(
            f"{path} is not a readable {schema.title()} tree: {problem} Each tip needs a name of "
            "its own, in 'quotes' if it has spaces or brackets."
        ) from None
    finally:
        sys.setrecursionlimit(limit)
    if not trees:
        raise InputError(f"{path} holds no tree.")
    return trees


def _match(tips: list[Any], species: Sequence[str], source: object) -> dict[Any, int]:
    """Each wanted tip's species. Underscores, dots and letter case may differ."""
    exact, loose = {tip.taxon.label: [tip] for tip in tips}, dict[str, list]()
    for tip in tips:
        loose.setdefault(loosely(tip.taxon.label), []).append(tip)
    found = [exact.get(name) or loose.get(loosely(name), []) for name in species]
    if absent := [name for name, own in zip(species, found, strict=True) if not own]:
        more = f" Also missing: {listing(absent[1:], most=4)}." if absent[1:] else ""
        raise InputError(
            f"The species {absent[0]!r} is not in {source}.{suggest(absent[0], exact)}{more} "
            "Correct the spelling, add its tip, or leave it out with data.species."
        )
    position = {own[0]: j for j, own in enumerate(found)}
    for j, own in enumerate(found):
        if len(own) > 1 or position[own[0]] != j:
            raise InputError(
                f"{source}: {species[j]!r} has no one tip of its own. Spell them alike."
            )
    return position


def _shared_depths(tree: Any, position: dict[Any, int], equal: bool) -> Floats:
    """The depth of each pair's last common ancestor."""
    depth, below = {None: 0.0}, dict[Any, list[int]]()
    for node in tree.preorder_node_iter():
        depth[node] = depth[node.parent_node] + (1 if equal else node.edge.length or 0)
    shared = np.zeros((len(position), len(position)))
    for node in tree.postorder_node_iter():
        gathered = [position[node]] if node in position else []
        shared[gathered, gathered] = depth[node]
        for own in filter(None, map(below.pop, node.child_nodes())):
            shared[np.ix_(gathered, own)] = shared[np.ix_(own, gathered)] = depth[node]
            gathered += own
        below[node] = gathered
    return shared


def read_taxonomy(
    traits: Table, ranks: Sequence[str], species: Sequence[str]
) -> tuple[Floats, str]:
    """As a tree with one unit of length for each rank that divides the species, and one more."""
    columns = [traits.variable(rank, species, is_category=True) for rank in ranks]
    counts = [len(set(column)) for column in columns]
    for wider in range(len(ranks) - 1):
        if counts[wider] > counts[wider + 1]:
            raise InputError(
                f"data.taxonomy must run from the widest rank down, but {ranks[wider]} has more "
                f"groups than {ranks[wider + 1]}."
            )
    same = np.logical_and.accumulate([column[:, None] == column for column in columns])
    dividing = same[~same.all(axis=(1, 2))]
    shared = (dividing.sum(axis=0) + np.eye(len(species))) / (len(dividing) + 1)
    return shared, f"The tree is made from {listing(ranks)}, with branches of equal length."
