"""The OpenAPI document of the routes under /v1. Its schemas are the contract's messages."""

from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from fieldmark_client.messages import MAX_ACCOUNTS
from fieldmark_client.v1 import classifier_pb2

Schema = dict[str, Any]

SCALARS: dict[int, Schema] = {
    FieldDescriptor.TYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.TYPE_BYTES: {"type": "string", "contentEncoding": "base64"},
    FieldDescriptor.TYPE_DOUBLE: {"type": "number", "format": "double"},
    FieldDescriptor.TYPE_INT32: {"type": "integer", "format": "int32"},
    FieldDescriptor.TYPE_STRING: {"type": "string"},
    FieldDescriptor.TYPE_UINT32: {"type": "integer", "format": "int64", "minimum": 0},
}
TIMEOUT = {
    "name": "Fieldmark-Timeout",
    "in": "header",
    "description": "Seconds, after which the work is dropped and the answer is 504.",
    "schema": {"type": "number"},
}


@cache
def openapi_document(needs_token: bool) -> Schema:
    messages = classifier_pb2.DESCRIPTOR.message_types_by_name
    schemas = {name: message_schema(each) for name, each in messages.items() if each.fields}
    schemas["ClassifyRequest"]["additionalProperties"] = False
    schemas["ClassifyRequest"]["properties"]["accounts"]["maxItems"] = MAX_ACCOUNTS
    refused = body("ClassifyResponse", "The whole request is refused, and `error` says why.")
    classify = {
        "operationId": "classify",
        "summary": "Classify accounts",
        "parameters": [TIMEOUT],
        "requestBody": body("ClassifyRequest", "The accounts.") | {"required": True},
        "responses": {
            f"{HTTPStatus.OK:d}": body("ClassifyResponse", "A result for each account, in order."),
            "default": refused,
        },
    }
    listed = body("ListModelsResponse", "The models, with their other versions.")
    list_models = {
        "operationId": "listModels",
        "summary": "List the models",
        "responses": {f"{HTTPStatus.OK:d}": listed, "default": refused},
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Fieldmark", "version": version("fieldmark")},
        "paths": {"/v1/classify": {"post": classify}, "/v1/models": {"get": list_models}},
        "security": [{"token": []}] if needs_token else [],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def body(message: str, description: str) -> Schema:
    content = {"application/json": {"schema": reference(message)}}
    return {"description": description, "content": content}


def reference(message: str) -> Schema:
    return {"$ref": f"#/components/schemas/{message}"}


def message_schema(message: Any) -> Schema:
    return {"type": "object", "properties": {own.name: field_schema(own) for own in message.fields}}


def field_schema(field: Any) -> Schema:
    message: Descriptor | None = field.message_type
    if message is None:
        schema = SCALARS[field.type]
    elif message.GetOptions().map_entry:
        values = field_schema(message.fields_by_name["value"])
        return {"type": "object", "additionalProperties": values}
    elif message.name == "Timestamp":
        schema = {"type": "string", "format": "date-time"}
    else:
        schema = reference(message.name)
    return {"type": "array", "items": schema} if field.is_repeated else schema
