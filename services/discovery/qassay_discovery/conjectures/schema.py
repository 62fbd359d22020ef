"""Describes what a conjecture may say, for clients and language models."""

from qassay.v1 import conjecture_pb2 as pb
from qassay_discovery.conjectures import conjecture
from qassay_discovery.conjectures.family import family_schema
from qassay_discovery.conjectures.predicate import FEATURES, predicate_schema
from qassay_wire.values import value_to_proto


def conjecture_schema() -> pb.GetConjectureSchemaResponse:
    features = [
        pb.ConjectureFeature(
            key=key,
            type=feature.type,
            description=feature.description,
            choices=pb.FeatureChoices(values=feature.values) if feature.values else None,
        )
        for key, feature in FEATURES.items()
    ]
    quantities = [
        pb.ConjectureQuantity(name=name, ops=quantity.ops, **quantity._asdict())
        for name, quantity in conjecture.QUANTITIES.items()
    ]
    return pb.GetConjectureSchemaResponse(
        features=features,
        quantities=quantities,
        family_schema=value_to_proto(family_schema(), "families"),
        predicate_schema=value_to_proto(predicate_schema(), "predicate"),
        limits=pb.ConjectureLimits(
            circuits=[conjecture.CIRCUITS.low, conjecture.CIRCUITS.high],
            points=[conjecture.POINTS.low, conjecture.POINTS.high],
            max_qubit_count=conjecture.WIDTH.high,
            per_circuit_seconds=conjecture.PER_CIRCUIT_SECONDS,
            total_seconds=conjecture.TOTAL_SECONDS,
        ),
    )
