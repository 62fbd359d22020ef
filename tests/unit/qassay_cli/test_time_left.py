"""Estimates of the time left, on a clock that the test moves."""

import pytest

from qassay_cli.time_left import UNKNOWN, TimeLeft


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def follow(left, clock, *reports):
    for now, step, fraction in reports:
        clock.now = now
        left.update(step, fraction)
    return left.text()


def test_the_rate_leaves_out_the_time_before_a_step_moves():
    clock = Clock()
    left = TimeLeft(clock=clock)
    assert follow(left, clock, (0, "a", 0), (30, "a", 0), (31, "a", 0.1)) == UNKNOWN
    assert follow(left, clock, (41, "a", 0.3)) == "about 35 s left in this step"
    clock.now = 66
    assert left.text() == "about 10 s left in this step"
    clock.now = 77
    assert left.text() == UNKNOWN


def test_a_new_step_or_a_fall_starts_afresh():
    clock = Clock()
    left = TimeLeft(clock=clock)
    assert follow(left, clock, (1, "a", 0.1), (9, "a", 0.5), (10, "b", 0.6)) == UNKNOWN
    assert follow(left, clock, (12, "b", 0.8), (13, "b", 0.1)) == UNKNOWN
    assert follow(left, clock, (33, "b", 0.2)) == "about 3 min left in this step"


def test_a_slowing_step_is_judged_by_its_last_minute():
    clock = Clock()
    left = TimeLeft(clock=clock)
    slow = [(t, "a", 0.5 + t / 1000) for t in range(10, 201, 10)]
    assert follow(left, clock, (1, "a", 0.01), *slow) == "about 5 min left in this step"


def test_a_series_counts_the_jobs_to_come():
    clock = Clock()
    left = TimeLeft(6, clock)
    for now in (30, 40, 50):
        clock.now = now
        left.end_job()
    clock.now = 55
    assert left.text() == "about 25 s left in all, at 4 of 6"
    assert (
        follow(left, clock, (55, "a", 0.1), (65, "a", 0.3)) == "about 55 s left in all, at 4 of 6"
    )


@pytest.mark.parametrize("early", [[0.01, 0.02, 0.03, 0.9], [0.3, 0.5, 0.7, 0.9]])
def test_a_slow_last_part_is_timed_by_its_own_pace(early):
    """A report comes every second, and the last tenth takes 20 s."""
    clock = Clock()
    left = TimeLeft(clock=clock)
    fractions = [*early, *(0.9 + k / 200 for k in range(1, 16))]
    said = [follow(left, clock, (now, "a", fraction)) for now, fraction in enumerate(fractions)]
    assert said[8::5] == [f"about {seconds} s left in this step" for seconds in (15, 10, 5)]
