"""Puts a Fisher result into words, and finds the depth at which its rank stops growing."""

from qassay.v1.fisher_pb2 import FisherResult


def rank_finding(result: FisherResult) -> str:
    rank, count = result.rank, result.weight_count
    opening = f"The Fisher matrix has rank {rank:,} of {count:,}"
    if not rank:
        return f"{opening}: no weight moves the state."
    if rank == count:
        text = f"{opening}: no weight is redundant."
    else:
        extra = count - rank
        weights = "1 weight is" if extra == 1 else f"{extra:,} weights are"
        text = f"{opening}: {weights} redundant"
        if idle := sum(not one.partner_count for one in result.redundant):
            which = f"{idle:,} of them" if idle < extra else "it" if idle == 1 else "they"
            text += f", and {which} cannot move the state"
        text += "."
    if is_full(result, rank):
        text += " The state can move in every direction that there is."
    return text


def is_full(result: FisherResult, rank: int) -> bool:
    """Returns whether a rank is the most that the circuit's qubits allow."""
    return result.HasField("max_rank") and rank >= result.max_rank


def describe_layers(result: FisherResult) -> None:
    """Sets `saturation_depth` and `depth_finding`, from the circuit's own layers."""
    first = next(one for one in result.depths if one.rank == result.rank).layer_count
    count = len(result.depths)
    if not result.rank:
        return
    if first < count or is_full(result, result.rank):
        result.saturation_depth = first
        result.depth_finding = f"The rank stops growing at layer {first} of the circuit's {count}."
    else:
        result.depth_finding = (
            f"The circuit's {'only layer' if count == 1 else f'last layer, of {count},'} still "
            "adds to the rank, so more layers may raise it."
        )


def describe_depths(result: FisherResult) -> None:
    """Does as `describe_layers` does, once `depths` has a script's ranks at several depths."""
    name, last = result.depth_param, result.depths[-1]
    first = next(one for one in result.depths if one.rank >= last.rank)
    result.ClearField("saturation_depth")
    if is_full(result, last.rank) or first.layer_count < last.layer_count:
        result.saturation_depth = first.layer_count
        why = (
            "the most that these qubits allow"
            if is_full(result, last.rank)
            else f"and is no higher at {last.layer_count}"
        )
        result.depth_finding = (
            f"The rank stops growing at {name} = {first.layer_count}, with "
            f"{first.weight_count:,} weights: it is {first.rank:,} there, {why}."
        )
        return
    result.depth_finding = (
        f"The rank is still growing at {name} = {last.layer_count}, the deepest that was tried, "
        f"where it is {last.rank:,}."
    )
    if result.HasField("max_rank"):
        result.depth_finding += f" It cannot pass {result.max_rank:,}."
