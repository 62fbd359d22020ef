"""What a process needs to know to host the runner service."""

from qassay_server.hosting.record import ServiceRecord

SERVICE = ServiceRecord(
    "qassay_runner.service:RunnerService",
    "qassay_runner.settings:RunnerSettings",
    lanes={
        "script": "script_slots",
        "job_script": "script_slots",
        "parse": "parse_slots",
        "execute": "execute_slots",
        "candidate": "candidate_slots",
        "workflow": "workflow_slots",
    },
)
