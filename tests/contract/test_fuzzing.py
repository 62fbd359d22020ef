"""A quick run of the fuzzers."""

import random

from support.fuzzing import exchange, faults_in, mutated_frame, try_observable, valid_messages
from support.gateway_client import open_client


def test_no_changed_message_finds_a_fault_or_drops_the_socket(server):
    rng, answers = random.Random(0), set()
    with open_client(server.ws_url, server.token) as client:
        groups = valid_messages(client)
        for _ in range(150):
            frame = mutated_frame(rng, groups)
            replies = exchange(client, frame, job_seconds=0.1)
            assert not faults_in(replies), frame
            answers |= {reply["type"] for reply in replies}
    # Enough of them get past the first checks.
    assert answers >= {"error", "result", "snapshot", "trainability_result", "discovery_evaluation"}


def test_a_fault_is_found_however_deep_it_lies():
    fault = {"code": "discovery_internal"}
    assert faults_in([{"errors": {"lie": fault}}, {"code": "invalid_request"}]) == [fault]


def test_a_changed_observable_is_refused_at_a_column_or_survives_a_round_trip():
    rng = random.Random(0)
    assert 100 < sum(try_observable(rng) for _ in range(3000)) < 2900
