import pytest

from qassay.v1.runner_pb2 import ValidateWorkflowRequest
from qassay.v1.workflow_pb2 import Workflow, WorkflowFile
from qassay_gateway.routes import ROUTES


@pytest.mark.parametrize(
    ("target", "cases", "device"),
    [
        ("", "cases:\r\n- name: a\r\n  target: 'sim-gpu'\r\n", "gpu"),
        ("", '{"cases": [{"target": "sim-gpu"}]}', "gpu"),
        ("", "cases:\n- name: a  # target: sim-gpu\nhardware_cases:\n- target: ibm:fez", "cpu"),
        ("sim-gpu", "", "gpu"),
        ("ibm:ibm_fez", "", "qpu"),
    ],
)
def test_a_validation_goes_where_its_cases_can_run(target, cases, device):
    files = [WorkflowFile(path="benchmarks/cases.yaml", content=cases.encode())]
    request = ValidateWorkflowRequest(workflow=Workflow(files=files), target=target)
    route = ROUTES["ValidateWorkflow"]
    assert (route.device(request), route.repeatable(request)) == (device, device != "qpu")


@pytest.mark.parametrize("method", ROUTES)
def test_every_rpc_has_a_lane(method):
    assert ROUTES[method].lane(ROUTES[method].request_type())
