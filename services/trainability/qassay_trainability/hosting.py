"""What a process needs to know to host the trainability service."""

from qassay_server.hosting.record import ServiceRecord

SERVICE = ServiceRecord(
    "qassay_trainability.service:TrainabilityService",
    "qassay_trainability.settings:TrainabilitySettings",
    lanes={"analysis": "job_slots", "inspect": "inspect_slots"},
    peers=("runner",),
    slow_zygote="qassay_trainability.worker",
)
