"""KServe's infer request over HTTP: JSON that binary tensors may follow, compressed or not."""

import asyncio
import re
import zlib
from functools import partial
from http import HTTPStatus
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, ValidationError
from msgspec.json import decode, encode

from fieldmark.serving.codecs.json import NULL, items_of, unmask_surrogates
from fieldmark.serving.codecs.kserve import signature
from fieldmark.serving.codecs.kserve.infer import FindModel, InferRequest
from fieldmark.serving.codecs.kserve.signature import Input
from fieldmark.serving.core.calls import Reservation
from fieldmark.serving.errors import RequestRefused, malformed
from fieldmark.serving.http.messages import BINARY, JSON, Request, Response
from fieldmark_client.messages import MAX_ACCOUNTS, MAX_MESSAGE_BYTES

FORM_ADVICE = (
    'One looks like {"inputs": [{"name": "name", "datatype": "BYTES", "shape": [1], '
    '"data": ["Ann"]}]}'
)
JSON_SIZE = b"inference-header-content-length"
GZIP_BITS = 16 + zlib.MAX_WBITS
WINDOW_BITS = {b"gzip": GZIP_BITS, b"x-gzip": GZIP_BITS, b"deflate": zlib.MAX_WBITS}
INLINE_BYTES = 2**16  # Uncompressed. A larger response is compressed in a thread.
STEP_BYTES = 2**18  # Read or written between pauses: about a millisecond's work.
UNWANTED = re.compile(rb"\s*q=0(\.0*)?\s*")


class Parameters(Struct):
    """The parameters of a request, an input or an output. Unknown ones are ignored."""

    omit_branches: bool | None = None
    explain: bool | None = None
    binary_data_output: bool | None = None
    binary_data_size: Annotated[int, Meta(ge=0)] | None = None
    binary_data: bool | None = None
    classification: int | None = None


NO_PARAMETERS = Parameters()


class ShallowRequest(Struct, forbid_unknown_fields=True):
    inputs: Raw
    model_name: str | None = None  # KServe's own client repeats it from the path.
    outputs: Raw = NULL
    id: str | int | None = None
    parameters: Parameters | None = None


class ShallowInput(Struct):
    name: str
    datatype: str
    shape: Raw
    data: Raw = NULL
    parameters: Parameters | None = None


class RequestedOutput(Struct):
    name: str
    parameters: Parameters | None = None


class HttpInferRequest(InferRequest):
    _response_json_size = 0  # If binary tensors follow it.

    def __init__(self, find_model: FindModel, name: str, version: str, request: Request) -> None:
        super().__init__(find_model)
        self.model_name, self.model_version = name, version
        self._head, self._reservation = request.head, request.reservation

    def response(self, results: list[bytes]) -> bytes:
        if self.error:
            return encode({"error": self.error.message})
        tensors, binaries = [], []
        for output in signature.outputs_of(results, self.model_name, self.model, self.output_names):
            name, datatype, shape, elements = output
            tensor: dict[str, Any] = {"name": name, "datatype": datatype, "shape": shape}
            if name in self._binary_outputs:
                binaries.append(output.binary())
                tensor["parameters"] = {"binary_data_size": len(binaries[-1])}
            elif datatype == "BYTES":
                tensor["parameters"] = {"content_type": "str"}  # For MLServer's codecs.
                tensor["data"] = list(map(bytes.decode, elements))
            else:
                tensor["data"] = elements
            tensors.append(tensor)
        model = {"model_name": self.model_name, "model_version": self.model.version}
        text = encode({**model, "id": self.id, "outputs": tensors})
        self._response_json_size = len(text) if binaries else 0
        return b"".join([text, *binaries])

    async def http_response(self, body: bytes) -> Response:
        media_type, headers = JSON, b""
        if self._response_json_size:
            media_type, headers = BINARY, b"%b: %d\r\n" % (JSON_SIZE, self._response_json_size)
        if encoding := accepted_encoding(self._head.headers.get(b"accept-encoding", b"")):
            body = await compress(body, encoding)
            headers += b"content-encoding: %b\r\n" % encoding
        return Response(HTTPStatus.OK, media_type, body, headers)

    async def _read(self, message: bytes) -> list[Input]:
        json_size = self._head.headers.get(JSON_SIZE, b"0")
        if not json_size.isdigit() or len(json_size) > 20:
            raise malformed("Inference-Header-Content-Length must be a number of bytes")
        if self._head.encoding in WINDOW_BITS:
            message = await decompress(message, self._head.encoding, self._reservation)
        if (size := int(json_size) or len(message)) > len(message):
            raise malformed("Inference-Header-Content-Length is more than the body's length")
        read = partial(self._read_valid, memoryview(message)[size:])
        return await self._decode(message[:size], read, "an inference request", FORM_ADVICE)

    async def _read_valid(self, binary: memoryview, text: bytes, is_masked: bool) -> list[Input]:
        await self._pause_if_due()
        request = decode(text, type=ShallowRequest)
        if request.model_name not in (None, "", self.model_name):
            raise malformed('"model_name" differs from the model in the path')
        await self._pause_if_due()
        tensors = items_of("inputs", request.inputs, len(signature.INPUTS))
        outputs = items_of("outputs", request.outputs, len(signature.OUTPUTS))
        signature.check_counts(len(tensors), len(outputs))
        self._set_options(request, [decode(each, type=RequestedOutput) for each in outputs])
        inputs = []
        for serialised in tensors:
            await self._pause_if_due()
            tensor = decode(serialised, type=ShallowInput)
            shape = [decode(size, type=int) for size in items_of("shape", tensor.shape, 2)[:3]]
            inputs.append(each := Input(tensor.name, tensor.datatype, shape))
            if (size := (tensor.parameters or NO_PARAMETERS).binary_data_size) is None:
                each.set_elements(await self._elements(tensor.data, is_masked))
            elif size > len(binary):
                raise each.malformed("has a binary_data_size that passes the end of the body")
            else:
                each.set_binary(binary[:size])
                binary = binary[size:]
        if binary:
            raise malformed(f"the body's last {len(binary):,} bytes belong to no input")
        return inputs

    def _set_options(self, request: ShallowRequest, outputs: list[RequestedOutput]) -> None:
        options = request.parameters or NO_PARAMETERS
        self.id = "" if request.id is None else str(request.id)
        self.omit_branches, self.explain = bool(options.omit_branches), bool(options.explain)
        self.output_names = [output.name for output in outputs]
        is_binary = dict.fromkeys(signature.OUTPUTS, options.binary_data_output)
        for output in outputs:
            own = output.parameters or NO_PARAMETERS
            signature.check_output(output.name, bool(own.classification))
            if own.binary_data is not None:
                is_binary[output.name] = own.binary_data
        self._binary_outputs = set(filter(is_binary.get, is_binary))

    async def _elements(self, data: Raw, is_masked: bool) -> list[Raw]:
        """A tensor's elements. Its data may be flat, or have a row for each account."""
        await self._pause_if_due()
        elements = []
        for element in items_of("data", data, MAX_ACCOUNTS)[: MAX_ACCOUNTS + 1]:
            await self._pause_if_due()
            if memoryview(element)[0] == ord("["):
                if len(row := items_of("data", element, 1)) != 1:
                    raise ValidationError('each row of "data" must have one element')
                (element,) = row
            elements.append(Raw(unmask_surrogates(bytes(element))) if is_masked else element)
        return elements


async def decompress(body: bytes, encoding: bytes, reservation: Reservation) -> bytes:
    """Inflate a body in steps, since a few kilobytes can grow to the largest one allowed."""
    stream, plain = zlib.decompressobj(WINDOW_BITS[encoding]), bytearray()
    try:
        for start in range(0, len(body), STEP_BYTES):
            unread = body[start : start + STEP_BYTES]
            while unread and not stream.unused_data:
                if start or plain:
                    await asyncio.sleep(0)
                part, unread = stream.decompress(unread, STEP_BYTES), stream.unconsumed_tail
                if len(plain) + len(part) > MAX_MESSAGE_BYTES:
                    limit = f"the limit of {MAX_MESSAGE_BYTES // 2**20} MiB"
                    raise RequestRefused("too_large", f"uncompressed, the body is over {limit}")
                reservation.grow(len(part))
                plain += part
        if not stream.eof or stream.unused_data:
            raise zlib.error
    except zlib.error:
        raise malformed(f"the body is not one whole {encoding.decode()} stream") from None
    return bytes(plain)


async def compress(body: bytes, encoding: bytes) -> bytes:
    arguments = body, zlib.Z_BEST_SPEED, WINDOW_BITS[encoding]
    if len(body) <= INLINE_BYTES:
        return zlib.compress(*arguments)
    return await asyncio.to_thread(zlib.compress, *arguments)


def accepted_encoding(header: bytes) -> bytes | None:
    """The first encoding in an Accept-Encoding header that the server can write."""
    for offer in header.lower().split(b",", 16):
        name, _, weight = offer.partition(b";")
        if name.strip() in WINDOW_BITS and not UNWANTED.fullmatch(weight):
            return name.strip()
    return None
