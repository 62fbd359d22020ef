"""Lints a workflow's benchmark cases (E050, and E052 to E059)."""

import functools
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from pydantic import ValidationError

from qsolve._folder.files import read_yaml
from qsolve._folder.manifest import Manifest, explain
from qsolve._folder.repository import CASES_FILE, Repository
from qsolve._lint.documents import LintedFile, line_in, read_listed_json
from qsolve._lint.findings import Finding, finding
from qsolve._lint.schemas import SchemaFile
from qsolve._validation.cases import HARDWARE_TARGET, MAX_HARDWARE_CASES, Case

_CODES_IF_MALFORMED = {"cases": "E055", "hardware_cases": "E052"}


def check_cases(
    repository: Repository, manifest: Manifest, schema: SchemaFile
) -> Iterator[Finding]:
    if CASES_FILE not in repository.sizes:
        message = f"There is no {CASES_FILE}. Add it, with at least one entry under 'cases'."
        yield finding("E050", message, CASES_FILE)
        return
    try:
        data = read_yaml(repository.root, CASES_FILE)
    except ValueError as error:
        yield finding("E052", str(error), CASES_FILE, line_in(error))
        return
    checker = _CaseChecker(repository, schema)
    if isinstance(data, dict):
        for key in _CODES_IF_MALFORMED:
            yield from checker.check_list(key, data.get(key) or [])
        yield from checker.check_hardware(data.get("hardware_cases"), manifest)
    elif data is not None:
        message = "This file must be a mapping. Put the list under the key 'cases'."
        yield finding("E055", message, CASES_FILE)


class _CaseChecker:
    def __init__(self, repository: Repository, schema: SchemaFile) -> None:
        self._repository, self._schema = repository, schema
        self._document = LintedFile(repository, CASES_FILE)
        self._names: set[str] = set()
        self._file_fault = functools.cache(self._check_file)

    def check_list(self, key: str, entries: Any) -> Iterator[Finding]:
        malformed = _CODES_IF_MALFORMED[key]
        if not isinstance(entries, list):
            message = f"'{key}' must be a list. Start each case with '- name:'."
            yield self._document.finding(malformed, message, key)
            return
        for index, entry in enumerate(entries):
            try:
                case = Case.model_validate(entry)
            except ValidationError as error:
                message = f"Entry {index + 1} of '{key}' is malformed: {explain(error)}"
                place = error.errors()[0]["loc"]
                yield self._document.finding(malformed, message, key, index, *place)
                continue
            for code, field, fault in self._faults(case, key == "hardware_cases"):
                message = f"The case {case.name!r} {fault}"
                yield self._document.finding(code, message, key, index, field)

    def check_hardware(self, entries: Any, manifest: Manifest) -> Iterator[Finding]:
        count = len(entries) if isinstance(entries, list) else 0
        if count > MAX_HARDWARE_CASES:
            message = f"There are {count} hardware cases. Keep at most {MAX_HARDWARE_CASES}."
            yield self._document.finding("E053", message, "hardware_cases")
        if count and "ibm" not in manifest.targets.qpu:
            message = "Hardware cases need a device. Add 'ibm' to targets.qpu in qsolve.yaml."
            yield self._document.finding("E054", message, "hardware_cases")

    def _faults(self, case: Case, is_hardware: bool) -> Iterator[tuple[str, str, str]]:
        """Yields the code, the field and the end of the message for each."""
        if case.name in self._names:
            yield "E057", "name", "has the name of an earlier one. Rename it."
        self._names.add(case.name)
        if is_hardware and not HARDWARE_TARGET.fullmatch(case.target or ""):
            yield "E052", "target", f"needs a target such as ibm:ibm_fez, not {case.target!r}."
        if not is_hardware and (case.target or "").startswith("ibm:"):
            fix = "Move it to 'hardware_cases', or use a fake: target."
            yield "E058", "target", f"would spend time on {case.target} in every test. {fix}"
        if case.input is not None:
            if complaint := self._schema.complaint(case.input):
                yield "E059", "input", complaint
        elif not case.input_file:
            yield "E055", "name", "has no input. Give it 'input' or 'input_file'."
        elif fault := self._file_fault(case.input_file):
            yield fault[0], "input_file", fault[1]

    def _check_file(self, path: str) -> tuple[str, str] | None:
        if ".." in PurePosixPath(path).parts:
            return "E056", f"has '..' in its input_file, {path}. Give a path inside the workflow."
        try:
            data = read_listed_json(self._repository, path)
        except ValueError as error:
            return "E056", f"cannot use its input_file: {error}"
        if not isinstance(data, dict):
            return "E056", f"needs a JSON object in {path}. Put the input's keys between braces."
        complaint = self._schema.complaint(data)
        return ("E059", complaint) if complaint else None
