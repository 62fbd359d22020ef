"""Turns a cost into one graph of contractions, or finds quickly that it would be too costly."""

from contextlib import suppress
from itertools import product

import numpy as np

from qassay_engine.cost import Cost
from qassay_engine.pauli import IDENTITY, Pauli
from qassay_engine.wide.interface import Limits, TooCostlyError
from qassay_engine.wide.network.forecast import Forecast, Usage
from qassay_engine.wide.network.forms import Form, forms_of
from qassay_engine.wide.network.graph import Graph
from qassay_engine.wide.network.networks import Network, NetworkBuilder, Shape
from qassay_engine.wide.network.prices import ENTRY_BYTES, Pattern
from qassay_engine.wide.network.trees import Order, best_order, first_tree

# The share of the memory for tensors that cones have in common. One cone at a time has the rest.
_SHARED_SHARE = 0.25
_SAMPLED_TERMS = 4
# The time of all searches for better orders, in the first plan and in the second.
_FIRST_SEARCH_SECONDS = 2.0
_SECOND_SEARCH_SECONDS = 30.0
_MAX_EFFORT = 8
# A second plan is made if this many gradients would take longer than the first plan did.
_GRADIENTS_TO_REPAY = 100
# What planning takes for each rotation of a cone, and for each node that is looked up or stored.
_ROTATION_SECONDS = 14e-6
_LOOKUP_SECONDS = 1e-6
_NODE_SECONDS = 3e-6


def plan(cost: Cost, limits: Limits) -> Graph:
    """Returns the graph of the cost without its constant term.

    The first plan searches only briefly for good orders, since it may end in a refusal. Once the
    cost is known to be within the limits, a longer search is safe.

    Raises:
        TooCostlyError: A gradient would pass the limits.
    """
    form = _cheapest_form(cost)
    effort = _effort(_FIRST_SEARCH_SECONDS, limits.seconds)
    graph, planning_seconds = _graph_of(form, limits, effort)
    more_effort = _effort(_SECOND_SEARCH_SECONDS, graph.seconds)
    if more_effort > 2 * effort and _GRADIENTS_TO_REPAY * graph.seconds > planning_seconds:
        with suppress(TooCostlyError):
            second, _ = _graph_of(form, limits, more_effort)
            return min(graph, second, key=lambda graph: graph.seconds)
    return graph


def _effort(search_seconds: float, gradient_seconds: float) -> float:
    return search_seconds / max(gradient_seconds, search_seconds / _MAX_EFFORT)


def _graph_of(form: Form, limits: Limits, effort: float) -> tuple[Graph, float]:
    """Returns a graph, and the predicted time that it took to plan."""
    shared_bytes = int(_SHARED_SHARE * limits.memory_bytes)
    graph = Graph(shared_bytes // ENTRY_BYTES)
    builder = NetworkBuilder(graph)
    cone_limits = Limits(limits.seconds, limits.memory_bytes - shared_bytes)
    orders: dict[Shape, Order] = {}
    roots: dict[Network, list[int]] = {}
    terms, planning_seconds = _in_planning_order(form), 0.0
    forecast = Forecast(len(terms), limits.seconds)
    for term in terms:
        cone = form.cone(term)
        node_count, network = len(graph.sizes), builder.build(cone)
        planning_seconds += _ROTATION_SECONDS * len(cone.rotations)
        if network not in roots:
            if (order := orders.get(network.shape)) is None:
                order = orders[network.shape] = best_order(network.shape, cone_limits, effort)
                planning_seconds += order.planning_seconds
            roots[network] = _add_network(graph, network, order)
            planning_seconds += _LOOKUP_SECONDS * len(order.steps) * len(roots[network])
        for root in roots[network]:
            graph.roots[root] += form.terms[term]
        planning_seconds += _NODE_SECONDS * (len(graph.sizes) - node_count)
        forecast.check(Usage(graph.seconds, planning_seconds, len(graph.sizes)))
    return graph, planning_seconds


def _in_planning_order(form: Form) -> list[Pauli]:
    """Returns the heaviest term, whose cone is likely the widest, then the rest shuffled."""
    terms = [term for term, weight in form.terms.items() if term != IDENTITY and weight]
    terms = [terms[k] for k in np.random.default_rng(0).permutation(len(terms))]
    if terms:
        heaviest = max(terms, key=lambda term: term.support.bit_count())
        terms.sort(key=lambda term: term != heaviest)
    return terms


def _cheapest_form(cost: Cost) -> Form:
    forms = list(forms_of(cost))
    if len(forms) == 1:
        return forms[0]
    builder, priced, refusals = NetworkBuilder(Graph(0)), [], []
    for form in forms:
        try:
            cones = map(form.cone, _in_planning_order(form)[:_SAMPLED_TERMS])
            priced.append((sum(first_tree(builder.build(c).shape).seconds for c in cones), form))
        except TooCostlyError as refusal:
            refusals.append(refusal)
    if not priced:
        raise refusals[-1]
    return min(priced, key=lambda pair: pair[0])[1]


def _add_network(graph: Graph, network: Network, order: Order) -> list[int]:
    """Adds a network's contractions, and returns the root of each slice."""
    roots = []
    for values in product((0, 1), repeat=len(order.sliced)):
        nodes = list(network.nodes)
        if fixed := dict(zip(order.sliced, values, strict=True)):
            tensors = zip(nodes, network.shape, strict=True)
            nodes = [_sliced(graph, node, indices, fixed) for node, indices in tensors]
        for first, second, pattern in order.steps:
            nodes.append(graph.contract(nodes[first], nodes[second], pattern))
        roots.append(nodes[-1])
    return roots


def _sliced(graph: Graph, node: int, indices: tuple[int, ...], fixed: dict[int, int]) -> int:
    for axis, index in reversed(list(enumerate(indices))):
        if index in fixed:
            whole, chooser = graph.sizes[node] - 1, graph.constant(1 - fixed[index], fixed[index])
            node = graph.contract(node, chooser, Pattern(whole, 1 << axis, whole ^ 1 << axis))
    return node
