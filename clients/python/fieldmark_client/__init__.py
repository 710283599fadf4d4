"""The Python client for a Fieldmark server. It needs only grpcio and protobuf."""

from fieldmark_client.aio import AsyncClient
from fieldmark_client.channel import Credentials
from fieldmark_client.client import Client
from fieldmark_client.messages import RequestError, to_account, to_dict
from fieldmark_client.v1.classifier_pb2 import Account, ModelInfo, Post, Prediction, Result

__all__ = [
    "Account",
    "AsyncClient",
    "Client",
    "Credentials",
    "ModelInfo",
    "Post",
    "Prediction",
    "RequestError",
    "Result",
    "to_account",
    "to_dict",
]
