"""Lets optimizers that each ask for one gradient at a time fill the simulator's vector lanes."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

import numpy as np

from qassay_engine.arrays import Floats

Gradient = Callable[[Floats], tuple[float, Floats]]
"""Gives the cost and the gradient at one point."""

Gradients = Callable[[Floats], tuple[Floats, Floats]]


def in_lockstep(
    minimize: Callable[[Floats, Gradient], Floats], starts: Floats, gradients: Gradients
) -> list[Floats]:
    """Returns what `minimize` does from each start, with their gradients found together.

    Each runs in a thread. When all that are left have asked for a point, the caller's own thread
    gives those to `gradients` in the order of the starts, so no number depends on timing.
    """
    # A run puts in each point with a place for the answer, and at last None.
    questions: list[SimpleQueue[tuple[Floats, Future[tuple[float, Floats]]] | None]]
    questions = [SimpleQueue() for _ in starts]

    def run(index: int) -> Floats:
        def gradient(point: Floats) -> tuple[float, Floats]:
            answer: Future[tuple[float, Floats]] = Future()
            questions[index].put((point, answer))
            return answer.result()

        try:
            return minimize(starts[index], gradient)
        finally:
            questions[index].put(None)

    with ThreadPoolExecutor(len(starts)) as pool:
        runs, left = pool.map(run, range(len(starts))), questions
        while asked := [(queue, question) for queue in left if (question := queue.get())]:
            left = [queue for queue, _ in asked]
            _answer([question for _, question in asked], gradients)
        return list(runs)


def _answer(
    questions: Sequence[tuple[Floats, Future[tuple[float, Floats]]]], gradients: Gradients
) -> None:
    """Settles each future. An error goes only to the runs whose own points cause it."""
    try:
        found = gradients(np.array([point for point, _ in questions]))
    except Exception as error:
        if len(questions) == 1:
            questions[0][1].set_exception(error)
            return
        for question in questions:
            _answer([question], gradients)
    else:
        for (_, answer), cost, gradient in zip(questions, *found, strict=True):
            answer.set_result((cost, gradient))
