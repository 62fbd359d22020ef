"""What a search keeps, favours and draws."""

from random import Random
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from qassay._search.front import find_front
from qassay._search.islands import Elite, Island
from qassay._search.learning import OperatorWeights, ScreeningGains
from qassay._search.records import SearchCandidate, SearchScore


def elite(fitness, *, meets=True, error=0.0, gates=12, length=100):
    candidate = SearchCandidate(0, 0, None, None, "", "", "#" * length, "")
    return Elite(candidate, SearchScore(fitness, meets, error, gates, gates, 17))


def winner(held, offered):
    island = Island(held, [SimpleNamespace(max=64)] * 2)
    island.offer(offered)
    return island.best()


def test_meeting_the_threshold_outranks_any_fitness():
    honest, cheap = elite(8.8), elite(9.4, meets=False, error=0.01, gates=5)
    assert winner(honest, cheap) is honest and winner(cheap, honest) is honest


def test_an_equal_takes_the_cell_unless_it_bloats_or_errs_more():
    held, equal = elite(8.8), elite(8.8 - 1e-12, error=1e-9)
    assert winner(held, equal) is equal
    assert winner(held, elite(8.8, length=101)) is held
    assert winner(held, elite(8.8, error=8e-4)) is held
    assert winner(held, elite(8.9, length=900)).score.fitness == 8.9


def test_a_cheaper_near_miss_is_kept_as_a_parent():
    island, near = (
        Island(elite(8.8), [SimpleNamespace(max=64)] * 2),
        elite(8, meets=False, gates=11),
    )
    island.offer(near)
    assert near in [island.parent(Random(seed)) for seed in range(50)]


def test_operators_that_worked_come_first_more_often():
    operators, rng = OperatorWeights(), Random(0)
    for _ in range(8):
        operators.learn(["good"], improved=True)
        operators.learn(["bad"], improved=False)
    mutants = [SimpleNamespace(operators=[name]) for name in ("bad", "good")]
    firsts = [operators.order(mutants, rng)[0].operators[0] for _ in range(400)]
    assert 20 < firsts.count("bad") < 60  # The weights are 1 to 9.


def test_screening_trusts_nothing_until_it_has_seen_how_scores_rise():
    screening = ScreeningGains()
    assert screening.optimistic(-100) > 100
    for gain in range(20):
        screening.learn(5, 5 + gain)
    assert screening.optimistic(1) == 1 + 18


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1),
    st.sampled_from([("minimize", 1), ("maximize", -1)]),
)
def test_the_front_is_what_nothing_dominates(points, way):
    direction, sign = way
    scores = {
        n: SearchScore(0, None, error, sign * cost, 0, 0) for n, (error, cost) in enumerate(points)
    }
    objectives = [SimpleNamespace(direction="minimize"), SimpleNamespace(direction=direction)]
    free = {p for p in points if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points)}
    assert [points[n] for n in find_front(scores, objectives)] == sorted(free, reverse=True)
