"""The small networks of `role-large`: fit them, and write them as graphs that CUDA can run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from onnx import TensorProto
from torch import Tensor, nn

from fieldmark.common.session import Session
from fieldmark.engine.arrays import Floats
from fieldmark.engine.decision import SMOOTHING
from fieldmark_export.examples import Example
from fieldmark_export.graphs import GraphBuilder, check_parity
from fieldmark_export.role.recipe import TASK
from fieldmark_export.strata import by_fields
from fieldmark_export.task import NO_TARGET

Layers = Sequence[tuple[Floats, Floats]]  # Weights and biases, with a ReLU between each two.

BATCH_SIZE, PARITY_ROWS, TOLERANCE = 512, 1000, 1e-4
SMALLEST = 1e-30  # Added before a logarithm, where `SMOOTHING` would change the probabilities.


class Settings(NamedTuple):
    width: int
    dropout: float
    epochs: int
    learning_rate: float
    decay: float


TEXT_HEAD, CORRECTION = Settings(256, 0.3, 8, 2e-3, 0.5), Settings(16, 0, 4, 1e-2, 0.01)


def targets_and_weights(examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """A column for each of `role`'s subtasks. Every stratum is given the prior's mix of classes."""
    numbers: dict[object, int] = {}
    strata = np.array([numbers.setdefault(key, len(numbers)) for key in map(by_fields, examples)])
    given = np.array([example.weight for example in examples])
    targets, weights = np.zeros((2, len(examples), len(TASK.subtasks)), np.float32)
    for column, subtask in enumerate(TASK.subtasks):
        own = subtask.targets_of([example.label for example in examples])
        (rows,) = np.nonzero(own != NO_TARGET)
        targets[rows, column] = own[rows]
        weights[rows, column] = subtask.balance(own[rows], given[rows], strata[rows])
    return torch.from_numpy(targets), torch.from_numpy(weights / weights.mean(axis=0))


def fit_network(
    features: Floats,
    examples: Sequence[Example],
    settings: Settings,
    seed: int,
    offsets: Floats | None = None,
) -> Layers:
    """Fit a network whose outputs, with any `offsets` added, are the logits of `role`'s labels."""
    torch.manual_seed(seed)
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-6
    table, (targets, weights) = (
        torch.from_numpy((features - mean) / scale),
        targets_and_weights(examples),
    )
    added = torch.zeros(len(table), 1) if offsets is None else torch.from_numpy(offsets)
    first, last = nn.Linear(len(mean), settings.width), nn.Linear(settings.width, len(TASK.labels))
    network = nn.Sequential(first, nn.ReLU(), nn.Dropout(settings.dropout), last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=settings.decay)
    orders = (torch.randperm(len(table)) for _ in range(settings.epochs))
    batches = [rows for order in orders for rows in torch.split(order, BATCH_SIZE)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, settings.learning_rate, len(batches), pct_start=0.1
    )
    for rows in batches:
        brand, female, male = (network(table[rows]) + added[rows]).T
        odds = torch.stack([brand - torch.logaddexp(female, male), female - male], dim=1)
        loss = nn.functional.binary_cross_entropy_with_logits(odds, targets[rows], weights[rows])
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
    (hidden, bias), output = (
        (e.weight.detach().numpy().T, e.bias.detach().numpy()) for e in (first, last)
    )
    return [(hidden / scale[:, None], bias - (mean / scale) @ hidden), output]


def logits_of(layers: Layers, features: Floats) -> Floats:
    for number, (weights, bias) in enumerate(layers):
        features = (np.maximum(features, 0) if number else features) @ weights + bias
    return features


def add_layers(builder: GraphBuilder, value: str, layers: Layers) -> str:
    for number, layer in enumerate(layers):
        value = builder.node("Relu", value) if number else value
        value = builder.node("Gemm", value, *(builder.constant(e, np.float32) for e in layer))
    return value


def head_graph(layers: Layers, features: Floats) -> bytes:
    """A graph from an encoder's vectors to probabilities. It is checked on some `features`."""
    builder = GraphBuilder()
    vectors = builder.input("features", TensorProto.FLOAT, "accounts", features.shape[1])
    scores = builder.node("Softmax", add_layers(builder, vectors, layers))
    graph, sample = builder.output(scores, len(layers[-1][1])), features[:PARITY_ROWS]
    expected = torch.from_numpy(logits_of(layers, sample)).softmax(dim=1).numpy()
    check_parity("head", Session(graph).run({"features": sample}), expected, TOLERANCE)
    return graph


def evidence_of(probabilities: Floats) -> Floats:
    """A branch's columns in a combiner's input, as `gather_evidence` makes them."""
    logs: Floats = np.log(probabilities + np.float32(SMOOTHING))
    logs -= logs.mean(axis=1, keepdims=True)
    return logs


def fit_correction(role: Floats, text: Floats, examples: Sequence[Example], seed: int) -> bytes:
    """A graph that adds to `role`'s logits, from its probabilities and the text encoder's evidence.

    It adds nothing for an account on which the encoder did not run.
    """
    features, offsets = np.hstack([np.log(role + SMOOTHING), text]), np.log(role + SMALLEST)
    layers = fit_network(features, examples, CORRECTION, seed, offsets)
    builder = GraphBuilder()
    inputs = {"role": role, "text": text, "ran": np.ones_like(role[:, :1])}
    for name, values in inputs.items():
        builder.input(name, TensorProto.FLOAT, "accounts", values.shape[1])
    smoothed, logs = (
        builder.node("Log", builder.node("Add", "role", builder.constant(added, np.float32)))
        for added in (SMOOTHING, SMALLEST)
    )
    change = add_layers(builder, builder.node("Concat", smoothed, "text", axis=1), layers)
    logits = builder.node("Add", logs, builder.node("Mul", change, "ran"))
    graph = builder.output(builder.node("Softmax", logits), role.shape[1])
    expected = torch.from_numpy(offsets + logits_of(layers, features)).softmax(dim=1).numpy()
    check_parity("correction", Session(graph).run(inputs), expected, TOLERANCE)
    return graph
