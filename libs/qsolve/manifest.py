"""`qsolve.yaml` as a model, and loading it with its two schemas."""

from qsolve._folder.manifest import LoadedWorkflow, Manifest, load_workflow

__all__ = ["LoadedWorkflow", "Manifest", "load_workflow"]
