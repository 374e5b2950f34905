"""Ever coarser graphs over a body's surface, computed from its template alone.

Nodes are vertices, taken in the order of farthest-point sampling along the surface, so each level
is the start of the one before. A node stands for the patch of surface that is nearest to it.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from feater_mm.errors import InputError

LEVEL_SIZES = (1723, 430, 107, 26, 4, 1)
NEIGHBOURS = 8  # per node, itself included


class Level(NamedTuple):
    """One graph of N nodes."""

    neighbours: np.ndarray  # (N, 8) the node, then its neighbours, nearest first
    adjacency: np.ndarray  # (N, 8) their shares, which sum to 1; 0 where a node has fewer
    patch_of: np.ndarray  # (V,) each vertex's node


def surface_graph(template: np.ndarray, faces: np.ndarray) -> sparse.csr_matrix:
    """Edge lengths, in whole micrometres: then ties fall the same way on every machine."""
    edges = [np.asarray(faces)[:, pair] for pair in ([0, 1], [1, 2], [2, 0])]

    def graph() -> sparse.csr_matrix:
        a, b = np.unique(np.sort(np.vstack(edges), 1), axis=0).T
        lengths = np.ceil(1e6 * np.linalg.norm(template[a].astype(float) - template[b], axis=1)) + 1
        return sparse.csr_matrix(
            (np.tile(lengths, 2), (np.r_[a, b], np.r_[b, a])), (len(template),) * 2
        )

    count, parts = connected_components(graph(), directed=False)
    largest, *loose = np.argsort(-np.bincount(parts, minlength=count), kind="stable")
    joined = parts == largest
    for part in loose:  # Eyes, for one, hang from nothing.
        own, others = np.flatnonzero(parts == part), np.flatnonzero(joined)
        distances, nearest = KDTree(template[others]).query(template[own])
        edges.append(np.array([[own[distances.argmin()], others[nearest[distances.argmin()]]]]))
        joined[own] = True
    return graph()


def sample_nodes(graph: sparse.csr_matrix, template: np.ndarray) -> np.ndarray:
    """The vertices (1723,) of the finest level. The first is the one nearest the middle."""
    if len(template) < LEVEL_SIZES[0]:
        raise InputError(f"DC-GNet needs a body of {LEVEL_SIZES[0]} vertices or more.")
    middle = (template.min(0) + template.max(0)) / 2
    nodes, distances = [np.abs(template - middle).sum(1).argmin()], np.full(len(template), np.inf)
    while len(nodes) < LEVEL_SIZES[0]:
        reach = dijkstra(graph, indices=nodes[-1], limit=distances.max())
        nodes.append(np.minimum(distances, reach, out=distances).argmax())
    return np.array(nodes)


def levels_of(graph: sparse.csr_matrix, template: np.ndarray, nodes: np.ndarray) -> list[Level]:
    """Two nodes are neighbours where their patches touch."""
    levels = []
    for size in LEVEL_SIZES:
        _, _, sources = dijkstra(
            graph, indices=nodes[:size], min_only=True, return_predecessors=True
        )
        index = np.zeros(len(template), int)
        index[nodes[:size]] = np.arange(size)
        patch_of, places = index[sources], template[nodes[:size]].astype(float)
        distances = np.full((size, size + NEIGHBOURS), np.inf)
        a, b = patch_of[np.stack(graph.nonzero())]
        distances[a, b] = np.linalg.norm(places[a] - places[b], axis=1).round(6)
        np.fill_diagonal(distances, -1)
        nearest = np.argsort(distances, 1, kind="stable")[:, :NEIGHBOURS]
        real = np.take_along_axis(distances, nearest, 1) < np.inf
        neighbours = np.where(real, nearest, nearest[:, :1])
        levels.append(Level(neighbours, real / real.sum(1, keepdims=True), patch_of))
    return levels


def upsampling(
    template: np.ndarray, nodes: np.ndarray, level: Level
) -> tuple[np.ndarray, np.ndarray]:
    """For each vertex, the nodes (V, 8) around it and the weights (V, 8) that rebuild it.

    The weights sum to 1 and give the template back, so they follow any rigid motion.
    """
    around = level.neighbours[level.patch_of]
    offsets = template[nodes[around]].astype(float) - template[:, None]
    gram = offsets @ offsets.swapaxes(1, 2)
    # Without this cost, the weights would grow large to fit detail that the nodes cannot carry.
    squared = np.einsum("vkk->vk", gram)
    cost = 0.01 * squared**2 / squared.mean(1, keepdims=True).clip(1e-12) + 1e-10
    weights = np.linalg.solve(
        gram + cost[:, None] * np.eye(NEIGHBOURS), np.ones((*around.shape, 1))
    )[..., 0]
    return around, weights / weights.sum(1, keepdims=True)


def transfers(levels: list[Level], nodes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Between each level and the next, the matrices (coarse, fine) down and (fine, coarse) up."""
    matrices = []
    for fine, coarse in pairwise(levels):
        member = np.eye(len(coarse.neighbours))[coarse.patch_of[nodes[: len(fine.neighbours)]]]
        up = member
        for _ in range(2):  # Blur the patches' borders, which would show as steps.
            up = (up[fine.neighbours] * fine.adjacency[..., None]).sum(1)
        matrices.append(((member / member.sum(0)).T, up))
    return matrices
