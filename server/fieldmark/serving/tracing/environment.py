"""What the standard OTEL_ variables ask for. The SDK reads the rest of them itself."""

import os

from fieldmark.errors import check_choice

PROTOCOLS = ("http/protobuf", "grpc")  # The first is the specification's default.


def chosen_exporters() -> list[str]:
    """Each is "console" or an OTLP protocol. None means that traces are off."""
    if variable("OTEL_SDK_DISABLED") == "true":
        return []
    has_endpoint = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
    listed = variable("OTEL_TRACES_EXPORTER") or ("otlp" if has_endpoint else "none")
    names = dict.fromkeys(name.strip() for name in listed.split(","))
    for name in names:
        check_choice("OTEL_TRACES_EXPORTER", name, ("otlp", "console", "none"))
    return [otlp_protocol() if name == "otlp" else name for name in names if name != "none"]


def otlp_protocol() -> str:
    for name in ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL"):
        if protocol := variable(name):
            check_choice(name, protocol, PROTOCOLS)
            return protocol
    return PROTOCOLS[0]


def variable(*names: str) -> str:
    """The first that is set. An empty one counts as unset, and case does not matter."""
    return next(filter(None, (os.environ.get(name, "").strip().lower() for name in names)), "")
