"""Hashes the source of this service and the engine, to say which code made a result."""

import functools
import hashlib
import json
from pathlib import Path

import qassay_discovery
import qassay_engine


def fingerprint(*subject: object) -> str:
    """Returns a hash of that source and of some JSON data."""
    text = json.dumps([_source_hash(), *subject], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


@functools.cache
def _source_hash() -> str:
    digest = hashlib.sha256()
    for package in (qassay_discovery, qassay_engine):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
