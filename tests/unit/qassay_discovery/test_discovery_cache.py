"""The cache's bounds, and the moving of a record's lines."""

import pytest

from qassay.v1.evaluation_pb2 import Evaluation
from qassay_discovery.cache import Cache
from qassay_discovery.jobs.source_lines import move_lines
from qassay_wire.protocol import from_json, to_json


def record_with(lines, sentence):
    rows = [{"line": line, "variance": variance} for line, variance in lines]
    data = {"metrics": {"gradient_map": {"lines": rows}}, "warnings": [sentence]}
    return from_json(data | {"guardrails": [{"detail": sentence}, {}]}, Evaluation)


def test_the_least_recently_used_goes_first_by_count_and_by_bytes():
    cache = Cache(max_entries=3, max_bytes=10)
    for key in "abc":
        cache.put(key, key, 1)
    cache.get("a")
    cache.put("d", "d", 1)
    assert [key for key in "bcad" if cache.get(key)] == ["c", "a", "d"]
    cache.put("e", "e", 9)
    cache.put("f", "f", 11)
    assert [key for key in "acdef" if cache.get(key)] == ["d", "e"]


def test_lines_move_in_rows_and_sentences():
    record = record_with([(3, 0.1), (4, 0.2)], "Line 3 has 4 gates, unlike lines 4 and 3.")
    assert move_lines(record, [3, 4, 4, 5, 5], [9, 3, 3, 6, 7])
    expected = record_with([(3, 0.2), (9, 0.1)], "Line 9 has 4 gates, unlike lines 3 and 9.")
    assert to_json(record) == to_json(expected)


@pytest.mark.parametrize("new", [[3, 4, 5, 0], [3, 3, 3, 0], [3, 4, 4, 5], [0, 4, 4, 0]])
def test_lines_that_are_split_joined_found_or_lost_do_not_move(new):
    record = record_with([(3, 0.1), (4, 0.2)], "Fine.")
    assert not move_lines(record, [3, 4, 4, 0], new)
    assert record == record_with([(3, 0.1), (4, 0.2)], "Fine.")
