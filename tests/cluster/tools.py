"""Finds and runs the programs that these tests need."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parents[2]
_SOURCES = {
    "bwrap": "conda-forge's or Debian's bubblewrap",
    "etcd": "conda-forge's etcd",
    "kube-apiserver": "conda-forge's kubernetes-server",
    "kube-controller-manager": "conda-forge's kubernetes-server",
    "kubectl": "conda-forge's kubernetes-client",
    "kustomize": "conda-forge's kustomize",
    "openssl": "Debian's openssl",
    "promtool": "Debian's prometheus",
    "setpriv": "Debian's util-linux",
    "tini": "conda-forge's or Debian's tini",
}


def tool(name):
    """Returns a program's path: the Makefile's copy, or else the one on PATH."""
    folders = [*map(str, ROOT.glob(".tools/*/bin")), *os.get_exec_path()]
    if not (path := shutil.which(name, path=os.pathsep.join(folders))):
        pytest.fail(f"This test needs {name}. Install {_SOURCES[name]}.", pytrace=False)
    return path


def run(name, *arguments, stdin=None):
    """Returns a program's output. If it fails, the assertion holds all that it said."""
    command = [tool(name), *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextlib.contextmanager
def background(command, log, **options):
    """Yields a running process, and kills it and its children afterwards."""
    with log.open("w") as output:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
    try:
        yield process
    finally:
        # Bubblewrap has no capabilities, so its death cannot signal another user's process.
        children = psutil.Process(process.pid).children() if process.poll() is None else []
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
        process.kill()
        process.wait()


def make_certificate(folder, *names):
    """Writes a self-signed tls.crt and its tls.key, for names such as `IP:127.0.0.1`."""
    certificate, key = folder / "tls.crt", folder / "tls.key"
    run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", 1),
        *("-subj", "/CN=test", "-addext", f"subjectAltName={','.join(names)}"),
        *("-out", certificate, "-keyout", key),
    )
    return certificate, key
