"""The connected components of a graph."""

import numpy as np
import rustworkx

from .splits import Rows


def connected_components(count: int, one: Rows, other: Rows) -> Rows:
    """Give each of `count` nodes its component's number. Edges join `one` to `other`.

    Components are numbered from 0, in the order of their first nodes.
    """
    graph = rustworkx.PyGraph[None, None]()
    graph.add_nodes_from([None] * count)
    graph.extend_from_edge_list(list(zip(one.tolist(), other.tolist(), strict=True)))
    components = sorted(rustworkx.connected_components(graph), key=min)
    numbers = np.empty(count, np.int32)
    nodes = [node for component in components for node in component]
    numbers[nodes] = np.arange(len(components)).repeat(list(map(len, components)))
    return numbers
