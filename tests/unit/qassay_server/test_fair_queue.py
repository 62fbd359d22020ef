from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from qassay_server.pools.fair_queue import Caller, FairQueue

CALLERS = st.builds(Caller, st.sampled_from("abc"), st.sampled_from("12"))
seeded = settings(derandomize=True, max_examples=100, deadline=None)


@seeded
@given(st.lists(CALLERS, max_size=40))
def test_every_name_gets_a_turn_before_any_gets_two_and_each_connection_keeps_its_order(callers):
    queue = FairQueue(1000)
    assert all(queue.offer(item, caller) for item, caller in enumerate(callers))
    taken = [queue.pop() for _ in callers]
    left, turns = Counter(caller.name for caller in callers), Counter()
    for item in taken:
        name = callers[item].name
        assert turns[name] == min(turns[other] for other in +left)
        turns[name] += 1
        left[name] -= 1
    for caller in set(callers):
        own = [item for item in taken if callers[item] == caller]
        assert own == [item for item, sender in enumerate(callers) if sender == caller]


@seeded
@given(
    st.lists(
        st.tuples(st.sampled_from(["offer", "offer", "pop", "discard"]), CALLERS, st.integers(1, 3))
    )
)
def test_it_never_holds_more_than_its_size_and_forgets_what_has_left(steps):
    queue, held = FairQueue(12), {}
    for item, (action, caller, places) in enumerate(steps):
        if action == "offer" and queue.offer(item, caller, places):
            held[item] = places
        elif action == "pop" and held:
            del held[queue.pop()]
        elif action == "discard" and held:
            queue.discard(held.popitem()[0])
        assert len(queue) == len(held)
        assert sum(held.values()) <= 12
    for item in held:
        queue.discard(item)
    assert queue.offer("all", Caller("a", "1"), 12)


def test_one_name_leaves_half_the_places_however_many_connections_it_opens():
    queue = FairQueue(100)
    assert sum(queue.offer(item, Caller("heavy", str(item))) for item in range(1000)) == 50
    assert queue.offer("light", Caller("light", "1"))


def test_what_is_put_back_is_next_even_in_a_full_queue():
    queue = FairQueue(1)
    assert queue.offer("waiting", Caller("a", "1"))
    queue.put_back("lost", Caller("b", "1"))
    assert [queue.pop(), queue.pop()] == ["lost", "waiting"]


@seeded
@given(st.lists(CALLERS, max_size=40), CALLERS)
def test_the_forecast_of_a_place_is_never_low_nor_over_a_turn_high(callers, newcomer):
    queue = FairQueue(1000)
    for item, caller in enumerate(callers):
        queue.offer(item, caller)
    forecast = queue.ahead_of(newcomer)
    queue.offer("new", newcomer)
    place = [queue.pop() for _ in range(len(queue))].index("new")
    # One of its name's other connection, and two of each other name.
    assert place <= forecast <= place + 5
