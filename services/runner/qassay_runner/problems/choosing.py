"""Chooses the problem to analyse among the circuits that a script trained, ran or built."""

import contextlib
import textwrap
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

from qassay.v1.problem_pb2 import ORIGIN_ASSUMED, ORIGIN_GIVEN
from qassay.v1.runner_pb2 import BuildCircuitRequest
from qassay_engine.errors import QassayError
from qassay_frontends import FRONT_ENDS
from qassay_frontends.refusals import counted
from qassay_runner.problems import guessing
from qassay_runner.problems.guessing import NamedCircuit, listed
from qassay_runner.problems.hand_losses import hand_loss_line
from qassay_runner.problems.problem import ScriptProblem
from qassay_runner.problems.trainings import TOO_SLOW, Rank, SeenTraining
from qassay_runner.problems.unused_noise import has_noise, note_unused_noise
from qassay_runner.problems.uses import CircuitUse, read_use
from qassay_runner.problems.watcher import ScriptWatcher, StopScript
from qassay_runner.scripts.running import Script
from qassay_runner.scripts.text import COST_GLOBAL
from qassay_wire.observables import named_qubits, with_few_digits
from qassay_wire.premises import NAME_AN_OBSERVABLE

_MAX_READ_USES = 8


def choose_problem(
    script: Script, watcher: ScriptWatcher, request: BuildCircuitRequest, missed_line: int | None
) -> ScriptProblem:
    """Returns the problem that the request names, or else the one that the script is about.

    Args:
        missed_line: Where the script failed or was stopped short of a call that may train.

    Raises:
        QassayError: There is none, or there are two, or its circuit cannot be read.
    """
    problem = _ProblemChooser(script, watcher, request).problem()
    if not (problem.cost or problem.loss or problem.refusal or problem.cost_error):
        guessing.guess_operator(script, problem)
    if missed_line:
        problem.premises.append("though part of the script that may train did not run")
        problem.assumptions.append(
            f"The script did not get past a call{script.place(missed_line)}, and what it would "
            "have trained there or after is unknown."
        )
    return problem


class _ProblemChooser:
    def __init__(
        self, script: Script, watcher: ScriptWatcher, request: BuildCircuitRequest
    ) -> None:
        self._script, self._watcher, self._request = script, watcher, request
        self._wanted = request.source.circuit_variable
        self._globals = guessing.global_circuits(script)
        self._trainings = list(watcher.trainings)
        self._costless: list[SeenTraining] = []

    def problem(self) -> ScriptProblem:
        is_named = bool(self._wanted) and not self._wanted.isdecimal()
        trained = [t for t in self._trainings if not is_named or self._is_wanted(t)]
        if all(training.rank is Rank.DIFFERENTIATED for training in trained):
            evaluated = self._evaluated(max((t.size[1] for t in trained), default=0), is_named)
            self._trainings += evaluated
            trained += evaluated
        if not self._trainings and self._costless and self._costless[0].rank is Rank.MODELLED:
            models = {_content_of(t): t for t in self._costless if t.rank is Rank.MODELLED}
            self._trainings = trained = sorted(models.values(), key=lambda t: t.place.line or 0)
        if self._wanted.isdecimal():
            return self._from_training(self._numbered(int(self._wanted)))
        if trained:
            return self._from_training(_main_training(trained))
        # A circuit that runs again and again is chosen even if its cost was not seen.
        if self._costless and (self._costless[0].rank > Rank.COMPUTED or not self._has_guess()):
            self._trainings = self._costless[:1]
            return self._from_training(self._costless[0])
        return self._guessed()

    def _evaluated(self, wider_than: int, is_named: bool) -> list[SeenTraining]:
        """Returns the costs of the highest rank that the script computes with no optimizer.

        Args:
            wider_than: The qubits of a circuit that it differentiates once, if there is one. Only a
                loop over a wider circuit outweighs that.
        """
        uses = list(self._watcher.uses.values())
        ranks = [Rank.REPEATED] if wider_than else sorted({use.rank for use in uses}, reverse=True)
        for rank in ranks:
            own = [u for u in uses if u.rank is rank and (u.model or u.size[0] > wider_than)]
            groups = {_kind_of(use): use for use in sorted(own, key=lambda use: use.size)}
            largest = list(groups.values())[-_MAX_READ_USES:]
            found: dict[Hashable, SeenTraining] = {}
            for use in (use for use in own if any(use is other for other in largest)):
                training = self._read(use, uses)
                if not training or (is_named and not self._is_wanted(training)):
                    continue
                if _has_cost(training):
                    training.rank = Rank.DIFFERENTIATED if wider_than else rank
                    found[_content_of(training)] = training
                else:
                    self._costless.insert(sum(t.rank > rank for t in self._costless), training)
            if found:
                return list(found.values())
        return []

    def _read(self, use: CircuitUse, uses: Sequence[CircuitUse]) -> SeenTraining | None:
        try:
            with self._watcher.reading():
                return read_use(self._script, self._watcher.switch, use, uses)
        except StopScript:
            return SeenTraining("", use.place, use.rank, (0, 0), use.sources, reason=TOO_SLOW)

    def _is_wanted(self, training: SeenTraining) -> bool:
        return self._wanted in (training.name, *self._variables(training))

    def _variables(self, training: SeenTraining) -> list[str]:
        sources = [source for _, source in training.sources]
        return [one.name for one in self._globals if any(one.circuit is s for s in sources)]

    def _numbered(self, number: int) -> SeenTraining:
        if 1 <= number <= len(self._trainings):
            return self._trainings[number - 1]
        choices = listed(list(map(self._flag, self._trainings)), "or") or "a variable's name"
        raise QassayError("no_circuit", f"The script has no training {number}. Give {choices}.")

    def _number(self, training: SeenTraining) -> int:
        return next(n for n, other in enumerate(self._trainings, 1) if other is training)

    def _flag(self, training: SeenTraining) -> str:
        return f"--circuit {self._number(training)} ({self._describe(training)})"

    def _describe(self, training: SeenTraining) -> str:
        weights, qubits = training.size
        name = training.name if training.name.isidentifier() else "the cost"
        text = f"{name:.40}{self._script.place(training.place.line)}"
        if training.problem:
            noun = "weight" if weights == 1 else "weights"
            text += f", {weights:,} {noun} on {counted(qubits, 'qubit')}"
            text += ", with noise" if has_noise(training.problem) else ""
        is_alike = any(t is not training and t.site == training.site for t in self._trainings)
        cost = with_few_digits(training.problem.cost) if is_alike and training.problem else ""
        return f"{text}, cost {textwrap.shorten(cost, 48, placeholder=' …')}" if cost else text

    def _from_training(self, training: SeenTraining) -> ScriptProblem:
        if training.error:
            raise training.error
        is_by_hand = training.rank in (Rank.REPEATED, Rank.DESCENDED) and not training.reason
        if is_by_hand and (line := hand_loss_line(self._script.code, training)):
            training.reason = (
                "computes a loss that is not linear in its readouts outside any function"
            )
            training.place = training.place._replace(line=line)
        place, refusal = self._script.place(training.place.line), ""
        others = listed([self._flag(t) for t in self._trainings if t is not training], "or")
        if training.reason:
            refusal = (
                f"The script {training.reason}{place and f' (see{place[3:]})'}. "
                f"{NAME_AN_OBSERVABLE}"
                f"{others and f', or take another cost with {others}'}."
            )
        problem = training.problem or self._unrelated(training.sources, refusal)
        is_named = self._request.observable or self._script.namespace.get(COST_GLOBAL) is not None
        if problem.as_loss and (
            not is_named or (self._request.observable and self._request.inputs)
        ):
            problem, refusal = problem.as_loss.problem(), ""
            if training.is_by_hand:
                problem.assumptions.append(
                    "No optimizer shows the loss's weights, so they are taken to be the arguments "
                    "that reach its circuit. Its rows are those of its first call."
                )
        _require_noise(problem, training.noise)
        problem.line, problem.refusal = training.place.line, refusal or problem.refusal
        if problem.check and training.name.isidentifier():
            problem.cost_name = f"{training.name:.60}()"
        if variables := self._variables(training):
            problem.variable, problem.rivals = variables[0], [one.name for one in self._globals]
        if self._wanted:
            problem.circuit_origin = ORIGIN_GIVEN
        self._explain_choice(training, problem, others)
        note_unused_noise(self._script, self._watcher, problem, was_seen_running=True)
        return problem

    def _explain_choice(self, training: SeenTraining, problem: ScriptProblem, others: str) -> None:
        number, count = self._number(training), len(self._trainings)
        place = self._script.place(training.place.line)
        verb, noun = ("trains", "training") if self._watcher.trainings else ("evaluates", "cost")
        if others:
            problem.assumptions.append(
                f"The script {verb} {count} things, and number {number} was taken: "
                f"{self._describe(training)}. Take another with {others}."
            )
        if others and not self._wanted:
            problem.circuit_origin = ORIGIN_ASSUMED
            problem.premises.append(f"for {noun} {number} of the script's {count}")
        if training.changing_line:
            problem.premises.append("at a stage of a training that may change its problem later")
            problem.assumptions.append(
                f"The training's loop may change its circuit or its cost"
                f"{self._script.place(training.changing_line)}. It was not trained, so a change "
                "that waits for progress, or for thousands of steps, was not seen."
            )
        if training.is_sweep:
            problem.assumptions.append(
                f"A loop repeats the training{place} on other problems of its size, and was cut "
                "short."
            )
        if any(earlier.rank >= Rank.DESCENDED for earlier in self._trainings[: number - 1]):
            problem.assumptions.append(
                "Earlier trainings were cut short, so anything that this one takes from them, such "
                "as its starting point, is untrained."
            )

    def _unrelated(self, sources: Sequence[tuple[str, Any]], refusal: str) -> ScriptProblem:
        """Returns the circuit of a cost that could not be followed, with its own parameters."""
        models = [use for use in self._watcher.uses.values() if use.model]
        if not sources and len(models) == 1:
            shown = self._read(models[0], models)
            if shown and shown.problem:
                shown.problem.cost = ""
                return shown.problem
        with contextlib.suppress(QassayError):
            last = [
                NamedCircuit("", own, name, self._script.namespace) for name, own in sources[-1:]
            ]
            if not (last and (found := last[0]).outline.parameters):
                found, _ = guessing.guess_circuit(self._script, "")
            if found.outline.parameters:
                reading = guessing.read_found(self._script, found)
                problem = guessing.problem_of(found.framework, reading)
                problem.cost, problem.weights_origin = "", ORIGIN_ASSUMED
                problem.premises.append("assuming that the circuit's parameters are the weights")
                return problem
        raise QassayError("unsupported_cost", refusal)

    def _has_guess(self) -> bool:
        try:
            return bool(guessing.guess_circuit(self._script, self._wanted)[0].outline.parameters)
        except QassayError:
            return False

    def _guessed(self) -> ScriptProblem:
        found, rivals = guessing.guess_circuit(self._script, self._wanted, self._needed_width())
        reading = guessing.read_found(self._script, found)
        noisy_runs = [
            seen[0]
            for use in self._watcher.uses.values()
            for seen in use.simulations
            if seen[0].source is found.circuit and seen[0].noise
        ]
        for run in noisy_runs[:1]:
            if (noisy := run.bound().reading).circuit.parameters == reading.circuit.parameters:
                reading = reading if callable(found.circuit) else noisy
        problem = guessing.problem_of(found.framework, reading)
        problem.start = reading.values
        _require_noise(problem, noisy_runs[0].noise if noisy_runs else "")
        note_unused_noise(self._script, self._watcher, problem, was_seen_running=False)
        if self._wanted:
            problem.circuit_origin = ORIGIN_GIVEN
        problem.variable, problem.rivals = found.name, rivals
        return problem

    def _needed_width(self) -> int:
        given = self._request.observable or self._script.namespace.get(COST_GLOBAL)
        if isinstance(given, str):
            return max(named_qubits(given), default=-1) + 1
        is_operator = any(front_end.is_operator(given) for front_end in FRONT_ENDS.values())
        return getattr(given, "num_qubits", 0) if is_operator else 0


def _main_training(trainings: Sequence[SeenTraining]) -> SeenTraining:
    """Returns the training of the highest rank, then the largest, then the last.

    Among equals, one that adds noise, builds on an earlier result or has an assumed cost loses. So
    does one in a loop to one that stands alone; of a loop's, the first is taken.
    """
    turns = Counter((training.site, training.name) for training in trainings)

    def merit(place: int) -> tuple[Any, ...]:
        training, problem = trainings[place], trainings[place].problem
        is_turn = turns[training.site, training.name] > 1 and not training.is_later_stage
        is_doubtful = problem and (has_noise(problem) or problem.cost_origin == ORIGIN_ASSUMED)
        is_plain = not (training.is_dependent or is_doubtful)
        return training.rank, training.size, is_plain, not is_turn, -place if is_turn else place

    return trainings[max(range(len(trainings)), key=merit)]


def _require_noise(problem: ScriptProblem, noise: str) -> None:
    """Notes noise that the script was seen to run under, if the circuit was read without it."""
    reading = problem.reading
    if noise and not (reading.noise or reading.circuit.HasField("noise_model")):
        problem.reading = reading._replace(noise=f"{noise}, in a run that was not followed")


def _has_cost(training: SeenTraining) -> bool:
    """Returns whether it shows a cost, even one that cannot be taken."""
    problem = training.problem
    return bool(
        not problem or training.reason or problem.cost or problem.refusal or problem.cost_error
    )


def _kind_of(use: CircuitUse) -> Hashable:
    """Returns a key that is equal for all the uses that belong to one cost."""
    if use.model:
        return use.place
    named = len(use.simulations[-1][0].named_values())
    calls = tuple((call.name, sum(leaf.array.size for leaf in call.leaves)) for call in use.calls)
    return use.size[0], named, calls or id(use.sources[0][1])


def _content_of(training: SeenTraining) -> Hashable:
    if not (problem := training.problem) or training.reason or problem.refusal:
        return training.reason or bool(problem), training.size
    return problem.cost, problem.reading.circuit.SerializeToString(deterministic=True)
