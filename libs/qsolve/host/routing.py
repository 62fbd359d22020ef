"""The pass manager that compiles for a device, which loads Qiskit's transpiler."""

from qsolve._targets.pass_managers import device_pass_manager

__all__ = ["device_pass_manager"]
