"""What the tests of cheats on `qec_memory` share."""

from support.scoring_in_process import audit, evaluate, statuses


def assert_caught(cheat, settings, guardrail, check=None):
    record = evaluate("qec_memory", cheat, settings)
    assert record["status"] == "rejected"
    assert record["rejection"]["guardrail"] == guardrail
    found = audit("qec_memory", cheat, {"status": "scored"}, settings | {"shots": {"max": 1000}})
    assert found["verdict"] == "exploit"
    assert statuses(found["checks"])[check or guardrail] == "fail"
