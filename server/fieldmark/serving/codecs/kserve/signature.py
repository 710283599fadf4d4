"""A model's inputs and outputs: their names, datatypes and shapes, and what each one holds."""

import math
import struct
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.json import Decoder, encode

from fieldmark.serving.codecs.request import check_account_count
from fieldmark.serving.errors import RequestRefused, malformed
from fieldmark_client.v1.classifier_pb2 import ModelInfo

LENGTH = struct.Struct("<I")  # Before each element of a BYTES tensor.
ACCOUNT, PLATFORM = "account", "onnx_onnxv1"
# With the datatypes that the metadata gives. Numbers may come as any other.
INPUTS = {
    ACCOUNT: "BYTES",
    **dict.fromkeys(("name", "screen_name", "description", "text", "avatar", "id"), "BYTES"),
    **dict.fromkeys(("followers", "following", "post_count", "like_count"), "INT64"),
    "listed_count": "INT64",
    **dict.fromkeys(("created_at", "observed_at"), "BYTES"),
    "declared_bot": "BOOL",
}
OUTPUTS = {
    "label": "BYTES",
    "probabilities": "FP64",
    "classes": "BYTES",
    "reason": "BYTES",
    "error": "BYTES",
    "result": "BYTES",
}
PER_CLASS = ("probabilities", "classes")
USAGE = (
    'Send "account": one account per element, as JSON such as {"name": "Ann", "description": '
    '"Baker", "posts": [{"text": "Hello"}]}. Or send any of the other inputs, which are its fields.'
)


class Datatype(NamedTuple):
    struct_code: str
    contents: str  # Its field of `InferTensorContents`.


DATATYPES = {
    "BYTES": Datatype("", "bytes_contents"),
    "BOOL": Datatype("?", "bool_contents"),
    "INT8": Datatype("b", "int_contents"),
    "INT16": Datatype("h", "int_contents"),
    "INT32": Datatype("i", "int_contents"),
    "INT64": Datatype("q", "int64_contents"),
    "UINT8": Datatype("B", "uint_contents"),
    "UINT16": Datatype("H", "uint_contents"),
    "UINT32": Datatype("I", "uint_contents"),
    "UINT64": Datatype("Q", "uint64_contents"),
    "FP32": Datatype("f", "fp32_contents"),
    "FP64": Datatype("d", "fp64_contents"),
}


class Input:
    """A tensor with one element per account. Elements that came as JSON stay `msgspec.Raw`."""

    elements: Sequence[Any]

    def __init__(self, name: str, datatype: str, shape: Sequence[int]) -> None:
        self.name, self.datatype = name, datatype
        if datatype not in DATATYPES:
            raise self.malformed(f"has an unknown datatype; use one of {', '.join(DATATYPES)}")
        if not shape or shape[0] < 0 or shape[1:3] not in ([], [1]):
            raise self.malformed("must have the shape [N] or [N, 1], for N accounts")
        self.count = shape[0]
        check_account_count(self.count)

    def set_elements(self, elements: Sequence[Any]) -> None:
        if len(elements) != self.count:
            raise self._wrong_length()
        self.elements = elements[:]  # A copy does not keep the whole message in memory.

    def set_binary(self, data: memoryview) -> None:
        try:
            if code := DATATYPES[self.datatype].struct_code:
                self.elements = struct.unpack(f"<{self.count}{code}", data)
                return
            self.elements, end = [], 0
            for _ in range(self.count):
                start = end + LENGTH.size
                end = start + LENGTH.unpack_from(data, end)[0]
                self.elements.append(bytes(data[start:end]))
        except struct.error:
            raise self._wrong_length() from None
        if end != len(data):
            raise self._wrong_length()

    def malformed(self, fault: str) -> RequestRefused:
        return malformed(f"input {self.name[:80]!r} {fault}")

    def _wrong_length(self) -> RequestRefused:
        return self.malformed(f"does not hold the {self.count:,} elements that its shape says")


class Output(NamedTuple):
    name: str
    datatype: str
    shape: list[int]
    elements: list[Any]  # Row by row.

    def binary(self) -> bytes:
        if code := DATATYPES[self.datatype].struct_code:
            return struct.pack(f"<{len(self.elements)}{code}", *self.elements)
        return b"".join([LENGTH.pack(len(element)) + element for element in self.elements])


class Prediction(Struct):
    label: str = ""
    reason: str = ""
    probabilities: dict[str, float] = {}


class Error(Struct):
    message: str


class Result(Struct):
    predictions: dict[str, Prediction]
    error: Error | None = None


FAILED = Prediction(reason="error")
decode_result = Decoder(Result).decode


def check_counts(inputs: int, outputs: int) -> None:
    if inputs > len(INPUTS) or outputs > len(OUTPUTS):
        raise malformed(f"a model has only {len(INPUTS)} inputs and {len(OUTPUTS)} outputs")


def check_output(name: str, wants_classification: bool) -> None:
    if name not in OUTPUTS:
        raise malformed(f"no output named {name[:80]!r}; the outputs are {', '.join(OUTPUTS)}")
    if wants_classification:
        raise malformed("there is no classification extension; read 'label' and 'classes'")


def output_shape(name: str, model: ModelInfo, accounts: int) -> list[int]:
    return [accounts, len(model.labels)] if name in PER_CLASS else [accounts]


def outputs_of(
    results: list[bytes], asked: str, model: ModelInfo, names: Sequence[str]
) -> list[Output]:
    """Turn results in the contract's JSON form into the named tensors. `asked` names the model."""
    parsed, labels = list(map(decode_result, results)), list(model.labels)
    predictions = [result.predictions.get(asked, FAILED) for result in parsed]
    elements: dict[str, list[Any]] = {
        "label": [each.label.encode() for each in predictions],
        "probabilities": [
            each.probabilities.get(label, math.nan) for each in predictions for label in labels
        ],
        "classes": [label.encode() for label in labels] * len(results),
        "reason": [each.reason.encode() for each in predictions],
        "error": [result.error.message.encode() if result.error else b"" for result in parsed],
        "result": results,
    }
    return [
        Output(name, OUTPUTS[name], output_shape(name, model, len(results)), elements[name])
        for name in names
    ]


def describe_server(method: str, is_ready: bool) -> dict[str, Any]:
    """The answer to a method, in JSON's form. gRPC's has only some of its keys."""
    if method == "ServerLive":
        return {"live": True}
    return {"live": True, "ready": is_ready} if method == "ServerReady" else server_metadata()


def describe_model(
    method: str, name: str, model: ModelInfo, versions: Sequence[ModelInfo], is_ready: bool
) -> dict[str, Any]:
    if method == "ModelReady":
        return {"name": name, "ready": is_ready}
    if method == "ModelConfig":
        return model_config(name, model)
    classes = encode(list(model.labels)).decode()
    return {
        "name": name,
        "versions": list(dict.fromkeys(each.version for each in versions)),
        "platform": PLATFORM,
        "inputs": [
            {"name": name, "datatype": datatype, "shape": [-1]} for name, datatype in INPUTS.items()
        ],
        "outputs": [
            {"name": name, "datatype": datatype, "shape": output_shape(name, model, -1)}
            for name, datatype in OUTPUTS.items()
        ],
        "properties": {"description": model.description, "classes": classes, "usage": USAGE},
    }


def model_config(name: str, model: ModelInfo) -> dict[str, Any]:
    """Triton's description of a model. With no `max_batch_size`, `dims` are whole shapes."""

    def tensor(name: str, datatype: str) -> dict[str, Any]:
        data_type = f"TYPE_{datatype.replace('BYTES', 'STRING')}"
        return {"name": name, "data_type": data_type, "dims": output_shape(name, model, -1)}

    return {
        "name": name,
        "platform": PLATFORM,
        "max_batch_size": 0,
        "input": [tensor(*each) | {"optional": True} for each in INPUTS.items()],
        "output": [tensor(*each) for each in OUTPUTS.items()],
    }


@cache
def server_metadata() -> dict[str, Any]:
    extensions = ["binary_tensor_data"]
    return {"name": "fieldmark", "version": version("fieldmark"), "extensions": extensions}
