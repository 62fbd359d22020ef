"""The gRPC API, as the stubs describe it. Only the comments come from the protos' text."""

import re
from importlib import import_module
from pathlib import Path

from google.protobuf.descriptor_pb2 import (
    FileDescriptorProto,
)

from reference.markdown import escaped, first_sentence, table

_PROTOS = Path(__file__).parents[2] / "protos"


def _files() -> list[FileDescriptorProto]:
    stubs = (
        import_module(f"qassay.v1.{path.stem}_pb2") for path in sorted(_PROTOS.rglob("*.proto"))
    )
    return [FileDescriptorProto.FromString(stub.DESCRIPTOR.serialized_pb) for stub in stubs]


def reference() -> str:
    """Returns a table of each service's methods, which link to the protos of their messages."""
    files = _files()
    homes = {message.name: file.name for file in files for message in file.message_type}
    parts = []
    for file in files:
        text = (_PROTOS / file.name).read_text(encoding="utf-8")
        for service in file.service:
            rows = [
                (
                    f"[`{method.name}`](../../protos/{homes[f'{method.name}Request']})"
                    + " (streams)" * method.server_streaming,
                    first_sentence(_comment(text, f"rpc {method.name}")),
                )
                for method in service.method
            ]
            parts += [
                f"### {file.package}.{service.name}",
                _comment(text, f"service {service.name}"),
                table(("Method", "Does"), rows),
            ]
    return "\n\n".join(parts)


def _comment(text: str, declaration: str) -> str:
    """Returns the first paragraph of the comment above a declaration."""
    (comment,) = re.findall(rf"((?:^ *//.*\n)+) *{declaration}\b", text, re.MULTILINE)
    return escaped(re.sub(r"(?m)^ *//", "", comment).partition("\n\n")[0])
