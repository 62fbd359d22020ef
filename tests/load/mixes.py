"""What one user asks in a busy hour. Each scenario draws from it, and sizing adds it up."""

from load import ansatz_questions as ansatz
from load import discovery_questions as discovery
from load import workflow_questions as workflow
from load.questions import Kind

HOURLY: dict[str, dict[Kind, int]] = {
    "lint": {ansatz.lint_script: 120, ansatz.lint_circuit: 20, workflow.lint_workflow: 10},
    "runner": {ansatz.build_script: 20, workflow.run_workflow: 4},
    "trainability": {
        ansatz.inspect_script: 30,
        ansatz.exact_gradients: 10,
        ansatz.sampled_gradients: 6,
        ansatz.all_analyses: 6,
    },
    "discovery": {
        discovery.mutate: 25,
        discovery.score_state: 60,
        discovery.score_ground_state: 20,
        discovery.score_memory: 20,
        discovery.audit_state: 10,
    },
}
KINDS = {kind: count for mix in HOURLY.values() for kind, count in mix.items()}

# The WebSocket protocol has neither workflows nor circuits as data.
_ONLY_GRPC = {ansatz.lint_circuit, ansatz.sampled_gradients, workflow.lint_workflow}
_ONLY_GRPC |= {*HOURLY["runner"]}
MIXES = HOURLY | {"websocket": {k: count for k, count in KINDS.items() if k not in _ONLY_GRPC}}
