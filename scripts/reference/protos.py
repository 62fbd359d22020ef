"""The gRPC API, as the stubs describe it. Only the comments come from the protos' text."""

import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
)

from reference.markdown import escaped, first_sentence, table

_PROTOS = Path(__file__).parents[2] / "protos"
_PACKAGE = ".qassay.v1."


def _files() -> list[FileDescriptorProto]:
    stubs = (
        import_module(f"qassay.v1.{path.stem}_pb2") for path in sorted(_PROTOS.rglob("*.proto"))
    )
    return [FileDescriptorProto.FromString(stub.DESCRIPTOR.serialized_pb) for stub in stubs]


def _short(type_name: str) -> str:
    return type_name.removeprefix(_PACKAGE).removeprefix(".")


def _carried(type_name: str, is_streamed: bool) -> str:
    return "stream " * is_streamed + _short(type_name)


def surface() -> Iterator[str]:
    for file in _files():
        for service in file.service:
            yield f"grpc {service.name}: in {file.name}"
            for method in service.method:
                request = _carried(method.input_type, method.client_streaming)
                response = _carried(method.output_type, method.server_streaming)
                yield f"grpc {service.name}/{method.name}: ({request}) returns ({response})"
        for message in file.message_type:
            yield f"proto {message.name}: in {file.name}"
            yield from _fields(message.name, message)
        for enum in file.enum_type:
            yield f"proto {enum.name}: in {file.name}"
            yield from _values(enum.name, enum)


def _fields(name: str, message: DescriptorProto) -> Iterator[str]:
    maps = {nested.name: nested for nested in message.nested_type if nested.options.map_entry}
    for field in message.field:
        kind = _type(field)
        if entry := maps.get(kind.removeprefix(f"{name}.")):
            kind = f"map<{', '.join(map(_type, entry.field))}>"
        elif field.label == field.LABEL_REPEATED:
            kind = f"repeated {kind}"
        elif field.proto3_optional:
            kind = f"optional {kind}"
        elif field.HasField("oneof_index"):
            kind = f"oneof {message.oneof_decl[field.oneof_index].name} {kind}"
        json_name = f", in JSON {field.json_name}" if field.json_name else ""
        yield f"proto {name}.{field.name}: {kind} = {field.number}{json_name}"
    for nested in message.nested_type:
        if nested.name not in maps:
            yield from _fields(f"{name}.{nested.name}", nested)
    for enum in message.enum_type:
        yield from _values(f"{name}.{enum.name}", enum)


def _type(field: FieldDescriptorProto) -> str:
    scalar = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    return _short(field.type_name) or scalar


def _values(name: str, enum: EnumDescriptorProto) -> Iterator[str]:
    return (f"proto {name}.{value.name}: {value.number}" for value in enum.value)


def reference() -> str:
    """Returns a table of each service's methods, whose messages link to their protos."""
    files = _files()
    homes = {message.name: file.name for file in files for message in file.message_type}

    def linked(type_name: str, is_streamed: bool) -> str:
        name = _short(type_name)
        return "stream of " * is_streamed + f"[{name}](../../protos/{homes[name]})"

    parts = []
    for file in files:
        text = (_PROTOS / file.name).read_text(encoding="utf-8")
        for service in file.service:
            rows = [
                (
                    f"`{method.name}`",
                    linked(method.input_type, method.client_streaming),
                    linked(method.output_type, method.server_streaming),
                    first_sentence(_comment(text, f"rpc {method.name}")),
                )
                for method in service.method
            ]
            parts += [
                f"### {file.package}.{service.name}",
                _comment(text, f"service {service.name}"),
                table(("Method", "Request", "Response", "Does"), rows),
            ]
    return "\n\n".join(parts)


def _comment(text: str, declaration: str) -> str:
    """Returns the first paragraph of the comment above a declaration."""
    (comment,) = re.findall(rf"((?:^ *//.*\n)+) *{declaration}\b", text, re.MULTILINE)
    return escaped(re.sub(r"(?m)^ *//", "", comment).partition("\n\n")[0])
