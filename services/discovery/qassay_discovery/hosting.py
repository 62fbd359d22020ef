"""What a process needs to know to host the discovery service."""

from qassay_server.hosting.record import ServiceRecord

SERVICE = ServiceRecord(
    "qassay_discovery.service:DiscoveryService",
    "qassay_discovery.settings:DiscoverySettings",
    lanes={
        "evaluation": "evaluation_slots",
        "audit": "audit_slots",
        "conjecture": "conjecture_slots",
        "edit": "evaluation_slots",
        "round": "evaluation_slots",
    },
    peers=("runner",),
)
