"""What one user asks in a busy hour. Each scenario draws from it, and sizing adds it up.

Scenarios also draw each occasional job as if it were asked once an hour. Sizing leaves those out.
"""

from load import ansatz_questions as ansatz
from load import discovery_questions as discovery
from load import editor_questions as editor
from load import model_questions as model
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

OCCASIONAL: dict[str, list[Kind]] = {
    "lint": [],
    "runner": [
        editor.parse_script,
        editor.execute_script,
        editor.run_script,
        workflow.estimate_workflow,
        workflow.validate_workflow,
    ],
    "trainability": [
        model.noisy_gradients,
        model.wide_gradients,
        model.training,
        model.budget,
        model.loss,
        model.fisher,
        model.kernel,
        model.repair,
    ],
    "discovery": [
        discovery.score_gate,
        discovery.score_surface,
        discovery.search_round,
        discovery.bind_champion,
        discovery.conjecture,
    ],
}
_BY_SERVICE = {name: mix | dict.fromkeys(OCCASIONAL[name], 1) for name, mix in HOURLY.items()}
EVERY_KIND = {kind: count for mix in _BY_SERVICE.values() for kind, count in mix.items()}

# The WebSocket protocol has no workflows, repairs or circuits as data. The editor's messages are
# sent only as the runner's calls.
_ONLY_GRPC = {ansatz.lint_circuit, ansatz.sampled_gradients, workflow.lint_workflow}
_ONLY_GRPC |= {
    *_BY_SERVICE["runner"],
    model.repair,
    discovery.search_round,
    discovery.bind_champion,
}
MIXES = _BY_SERVICE | {
    "websocket": {k: count for k, count in EVERY_KIND.items() if k not in _ONLY_GRPC}
}
