"""Static checks of a workflow's folder. Nothing in it is executed, and no link is followed.

These catch mistakes early. The sandbox, not lint, is what contains hostile code.
"""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from qsolve._folder.files import read_yaml
from qsolve._folder.manifest import MANIFEST_FILE, LoadedWorkflow, Manifest, explain, load_workflow
from qsolve._folder.repository import (
    MAX_FILES,
    MAX_TOTAL_BYTES,
    SKIP_DIRS,
    OversizedError,
    Repository,
    list_repository,
    too_many_bytes,
    too_many_files,
)
from qsolve._lint.cases import check_cases
from qsolve._lint.code import (
    ALLOWED_MODULES,
    RISKY_CALLS,
    RISKY_IMPORTS,
    check_code,
    check_entrypoint,
    locked_modules,
)
from qsolve._lint.documents import LintedFile, line_in, refuse_skipped
from qsolve._lint.findings import Finding, Severity, finding, has_errors, in_order
from qsolve._lint.schemas import MAX_SCHEMA_BYTES, SchemaFile, check_examples
from qsolve._lint.secrets import MAX_TEXT_SCAN_BYTES, check_secrets
from qsolve._workflow import MAX_SHOTS_PER_CIRCUIT

__all__ = [
    "ALLOWED_MODULES",
    "MAX_FILES",
    "MAX_SCHEMA_BYTES",
    "MAX_TEXT_SCAN_BYTES",
    "MAX_TOTAL_BYTES",
    "RISKY_CALLS",
    "RISKY_IMPORTS",
    "SKIP_DIRS",
    "Finding",
    "Severity",
    "has_errors",
    "lint_workflow",
    "locked_modules",
]

_LICENSE_FILES = ("LICENSE", "LICENSE.md", "LICENSE.txt", "COPYING")


def lint_workflow(root: str | Path) -> list[Finding]:
    """Returns a folder's findings, by code, path and line. A broken folder raises nothing.

    Examples:
        >>> [found.code for found in lint_workflow("no/such/folder")]
        ['E001']
    """
    return in_order(_check(Path(root)))


def _check(root: Path) -> Iterator[Finding]:
    has_manifest = os.path.lexists(root / MANIFEST_FILE)
    if not has_manifest:
        message = f"There is no {MANIFEST_FILE}. Name a workflow's folder, or run qsolve init."
        yield finding("E001", message, MANIFEST_FILE)
    try:
        repository = list_repository(root)
    except OversizedError as error:
        yield finding("E011", f"{error} Nothing else was checked.")
        return
    except (OSError, ValueError) as error:
        if has_manifest:
            yield finding("E002", f"The workflow's folder cannot be listed: {error}")
        return
    yield from _check_listing(repository)
    if not has_manifest:
        return
    document = LintedFile(repository, MANIFEST_FILE)
    try:
        manifest = Manifest.model_validate(read_yaml(root, MANIFEST_FILE))
        for spec in (manifest.inputs, manifest.outputs):
            refuse_skipped(spec.schema_path)
        loaded = load_workflow(root)
    except ValidationError as error:
        message = f"The manifest is not valid: {explain(error)}"
        yield document.finding("E002", message, *error.errors()[0]["loc"])
    except (OSError, ValueError) as error:
        line = line_in(error) if str(error).startswith(MANIFEST_FILE) else None
        yield finding("E002", str(error), MANIFEST_FILE, line)
    else:
        yield from _check_loaded(repository, loaded, document)


def _check_listing(repository: Repository) -> Iterator[Finding]:
    for path in repository.links:
        message = "This is a symbolic link. Replace it with a copy of what it points to."
        yield finding("E010", message, path)
    sizes = repository.sizes
    if len(sizes) > MAX_FILES:
        counts = Counter(path.partition("/")[0] for path in sizes)
        yield finding("E011", too_many_files(f"{len(sizes):,}", counts))
    if (total := sum(sizes.values())) > MAX_TOTAL_BYTES:
        yield finding("E011", too_many_bytes(f"{total:,}", sizes))


def _check_loaded(
    repository: Repository, loaded: LoadedWorkflow, document: LintedFile
) -> Iterator[Finding]:
    manifest = loaded.manifest
    inputs = SchemaFile(loaded.input_schema, LintedFile(repository, manifest.inputs.schema_path))
    yield from check_secrets(repository)
    yield from check_examples(repository, manifest.inputs.examples, inputs, document)
    yield from check_cases(repository, manifest, inputs)
    yield from inputs.findings  # Last, since some faults show only when it is applied.
    if manifest.outputs.schema_path != manifest.inputs.schema_path:
        outputs = LintedFile(repository, manifest.outputs.schema_path)
        yield from SchemaFile(loaded.output_schema, outputs).findings
    yield from check_entrypoint(repository, manifest.entrypoint, document)
    yield from check_code(repository)
    yield from _check_manifest(manifest, document)
    if repository.sizes.keys().isdisjoint(_LICENSE_FILES):
        yield finding("W051", f"There is no licence file. Add one of {', '.join(_LICENSE_FILES)}.")
    if "README.md" not in repository.sizes:
        yield finding("W060", "There is no README.md. Add one that says what the workflow solves.")


def _check_manifest(manifest: Manifest, document: LintedFile) -> Iterator[Finding]:
    for index, parameter in enumerate(manifest.parameters):
        # A default above `max` has already failed to load.
        is_unbounded = parameter.max is None or parameter.max > MAX_SHOTS_PER_CIRCUIT
        if (parameter.name, parameter.type) == ("shots", "int") and is_unbounded:
            message = (
                f"A circuit may take {MAX_SHOTS_PER_CIRCUIT:,} shots. Give the parameter 'shots' "
                f"a max, and a default, of at most {MAX_SHOTS_PER_CIRCUIT}."
            )
            yield document.finding("E025", message, "parameters", index, "max")
    if not manifest.license.strip():
        yield document.finding("E051", "The license is blank. Name one, such as MIT.", "license")
    if manifest.targets.min_qubits_qpu is not None:
        message = "targets.min_qubits_qpu has no effect. Remove it."
        yield document.finding("W052", message, "targets", "min_qubits_qpu")
