"""Turns a cost into one graph of contractions, or finds quickly that it would be too costly."""

from functools import cache, partial
from itertools import product

import numpy as np

from qassay_engine.cost import Cost
from qassay_engine.pauli import IDENTITY, Pauli
from qassay_engine.wide.interface import Limits, TooCostlyError
from qassay_engine.wide.network.forms import Form, forms_of
from qassay_engine.wide.network.graph import Graph
from qassay_engine.wide.network.networks import Network, NetworkBuilder
from qassay_engine.wide.network.prices import ENTRY_BYTES, Pattern
from qassay_engine.wide.network.trees import Order, best_order, first_tree

# The share of the memory for tensors that cones have in common. One cone at a time has the rest.
_SHARED_SHARE = 0.25
_SAMPLED_TERMS = 4
# The terms that are planned before their time is taken to predict that of the rest.
_FIRST_FORECAST = 8
_FORECAST_MARGIN = 3


def plan(cost: Cost, limits: Limits) -> Graph:
    """Returns the graph of the cost without its constant term.

    Raises:
        TooCostlyError: A gradient would pass the limits.
    """
    form = _cheapest_form(cost)
    shared_bytes = int(_SHARED_SHARE * limits.memory_bytes)
    graph = Graph(shared_bytes // ENTRY_BYTES)
    builder = NetworkBuilder(graph)
    cone_limits = Limits(limits.seconds, limits.memory_bytes - shared_bytes)
    order_of = cache(partial(best_order, limits=cone_limits))
    roots_of = cache(lambda network: _add_network(graph, network, order_of(network.shape)))
    terms, added = _in_planning_order(form), []
    for term in terms:
        before = graph.seconds
        for root in roots_of(builder.build(form.cone(term))):
            graph.roots[root] += form.terms[term]
        added.append(graph.seconds - before)
        if graph.seconds + _least_to_come(added, len(terms)) > limits.seconds:
            raise TooCostlyError("the light cones would take too long to contract")
    return graph


def _least_to_come(added: list[float], term_count: int) -> float:
    """Returns a low estimate of the time of the terms to come, given that of each so far."""
    done = len(added)
    if done < _FIRST_FORECAST or done & done - 1:
        return 0.0
    # The first terms pay for what later ones share, and a few cones cost far more than the rest.
    recent = sorted(added[done // 2 :])[:-1]
    return sum(recent) / len(recent) * (term_count - done) / _FORECAST_MARGIN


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
