"""Server reflection, in both versions of its protocol."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf import descriptor_pool, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_health.v1 import health
from grpc_reflection.v1alpha import reflection, reflection_pb2

from fieldmark.serving.grpc.services import KSERVE, SERVICES

# grpcio has only v1alpha, from which v1 differs in nothing but its name.
OLD, NEW = "v1alpha", "v1"
NAMES = reflection.SERVICE_NAME, reflection.SERVICE_NAME.replace(OLD, NEW)


def add_reflection(server: grpc.aio.Server) -> None:
    listed = (*(service.full_name for service in SERVICES), health.SERVICE_NAME, *NAMES)
    handler = grpc.stream_stream_rpc_method_handler(
        reflection.aio.ReflectionServicer(listed, Pools()).ServerReflectionInfo,
        reflection_pb2.ServerReflectionRequest.FromString,
        reflection_pb2.ServerReflectionResponse.SerializeToString,
    )
    methods = {"ServerReflectionInfo": handler}
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(name, methods) for name in NAMES]
    )


class Pools:
    """Looks for a descriptor in KServe's own pool, in that of v1, and in the default one."""

    def __init__(self) -> None:
        old = FileDescriptorProto.FromString(reflection_pb2.DESCRIPTOR.serialized_pb)
        new = text_format.Parse(str(old).replace(OLD, NEW), FileDescriptorProto())
        self._own = KSERVE.file.pool, descriptor_pool.DescriptorPool()
        self._own[-1].AddSerializedFile(new.SerializeToString())

    def __getattr__(self, lookup: str) -> Callable[..., Any]:
        def find(*arguments: object) -> Any:
            for pool in self._own:
                with suppress(KeyError):
                    return getattr(pool, lookup)(*arguments)
            return getattr(descriptor_pool.Default(), lookup)(*arguments)

        return find
