"""What metrics and traces call a method. None is ever named from a caller's own text."""

from collections.abc import Mapping

from msgspec import Struct


class Method(Struct, frozen=True):
    label: str
    span_name: str
    attributes: Mapping[str, str]


UNKNOWN_METHOD = Method("other", "other", {})


def grpc_method(path: str) -> Method:
    """`path` is like /package.Service/Method."""
    name = path.removeprefix("/")
    return Method(name.rpartition("/")[2], name, {"rpc.system.name": "grpc", "rpc.method": name})


def http_method(verb: str, route: str) -> Method:
    name = f"{verb} {route}"
    return Method(name, name, {"http.request.method": verb, "http.route": route})
