"""KServe's infer request over gRPC: reads a `ModelInferRequest`, and writes its response."""

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError

from fieldmark.common.wire import LENGTH_DELIMITED, MAX_FIELDS, fields
from fieldmark.serving.codecs.kserve import signature
from fieldmark.serving.codecs.kserve.generated import inference_pb2
from fieldmark.serving.codecs.kserve.infer import InferRequest
from fieldmark.serving.codecs.kserve.signature import DATATYPES, Input
from fieldmark.serving.codecs.protobuf import DAMAGED
from fieldmark.serving.codecs.request import SAFE_TO_PARSE
from fieldmark.serving.errors import malformed


class GrpcInferRequest(InferRequest):
    _is_raw = False
    _values = 0  # Counted so far.

    def response(self, results: list[bytes]) -> bytes:
        """Answer with raw tensors if the request had them. tritonclient reads no other kind."""
        model = self.model
        response = inference_pb2.ModelInferResponse(
            model_name=self.model_name, model_version=model.version, id=self.id
        )
        for output in signature.outputs_of(results, self.model_name, model, self.output_names):
            name, datatype, shape, elements = output
            tensor = response.outputs.add(name=name, datatype=datatype, shape=shape)
            if datatype == "BYTES":
                tensor.parameters["content_type"].string_param = "str"  # For MLServer's codecs.
            if self._is_raw:
                response.raw_output_contents.append(output.binary())
            else:
                getattr(tensor.contents, DATATYPES[datatype].contents).extend(elements)
        return response.SerializeToString()

    async def _read(self, message: bytes) -> list[Input]:
        kind = inference_pb2.ModelInferRequest
        try:
            if len(message) > SAFE_TO_PARSE:
                await self._count_values(memoryview(message), kind.DESCRIPTOR)
            request = kind.FromString(message)
        except DecodeError:
            raise malformed(f"not a ModelInferRequest: {DAMAGED}") from None
        self.model_name, self.model_version = request.model_name, request.model_version
        self.id, self._is_raw = request.id, bool(request.raw_input_contents)
        self.omit_branches = request.parameters["omit_branches"].bool_param
        self.explain = request.parameters["explain"].bool_param
        signature.check_counts(len(request.inputs), len(request.outputs))
        for output in request.outputs:
            signature.check_output(output.name, "classification" in output.parameters)
        self.output_names = [output.name for output in request.outputs]
        if self._is_raw and len(request.raw_input_contents) != len(request.inputs):
            raise malformed("raw_input_contents must have one entry for each input")
        inputs = []
        for position, tensor in enumerate(request.inputs):
            await self._pause_if_due()
            inputs.append(each := Input(tensor.name, tensor.datatype, tensor.shape))
            if not self._is_raw:
                each.set_elements(getattr(tensor.contents, DATATYPES[each.datatype].contents))
            elif tensor.contents.ListFields():
                raise each.malformed("has both contents and raw_input_contents")
            else:
                each.set_binary(memoryview(request.raw_input_contents[position]))
        return inputs

    async def _count_values(self, message: memoryview, kind: Descriptor) -> None:
        """Refuse millions of tiny values before they are parsed, which would take gigabytes."""
        for tag, _, start, end in fields(message):  # type: ignore[arg-type]
            self._values += 1
            field = kind.fields_by_number.get(tag >> 3) if tag < 2**31 else None
            if field and tag & 7 == LENGTH_DELIMITED:
                if field.message_type:
                    await self._count_values(message[start:end], field.message_type)
                elif field.is_packed:
                    self._values += end - start  # A number takes a byte or more.
            if self._values > MAX_FIELDS:
                raise malformed("the request has far more values than its accounts can need")
            await self._pause_if_due()
