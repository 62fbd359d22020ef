"""Refuses a candidate's own imports of what reaches outside it. Libraries' imports pass.

This gives an early and clear error. What stops a determined candidate is the sandbox.
"""

import builtins
import importlib
import sys
from collections.abc import Callable
from typing import Any

_BLOCKED_BY_REASON = {
    "use the network": """
        socket _socket socketserver ssl _ssl http urllib urllib3 requests httpx aiohttp grpc
        websocket websockets ftplib imaplib poplib smtplib telnetlib xmlrpc webbrowser paramiko
    """,
    "start processes": "subprocess _posixsubprocess multiprocessing _multiprocessing pty",
    "call native code": "ctypes _ctypes cffi _cffi_backend",
    "reach quantum hardware": """
        qiskit_ibm_runtime qiskit_ibm_provider qiskit_ionq qiskit_braket_provider braket boto3
        botocore azure cirq_aqt cirq_google cirq_ionq cirq_pasqal cirq_rigetti pyquil qbraid
    """,
}
_BLOCKED = {name: why for why, names in _BLOCKED_BY_REASON.items() for name in names.split()}


def guard_imports(filename: str, after_import: Callable[[], None]) -> None:
    """Watches, for good, the imports of code compiled under `filename` or given to `exec`."""

    def guarded(original: Callable[..., Any]) -> Callable[..., Any]:
        def load(name: str, *args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe().f_back
            if not caller or caller.f_code.co_filename not in (filename, "<string>"):
                return original(name, *args, **kwargs)
            if reason := _BLOCKED.get(name.partition(".")[0]):
                raise ImportError(
                    f"Importing {name} is blocked, since a candidate may not {reason}. "
                    "Remove the import."
                )
            module = original(name, *args, **kwargs)
            after_import()
            return module

        return load

    builtins.__import__ = guarded(builtins.__import__)
    importlib.__import__ = guarded(importlib.__import__)
    importlib.import_module = guarded(importlib.import_module)
