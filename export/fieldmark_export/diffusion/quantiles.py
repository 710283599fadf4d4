"""Trees for the 10%, 50% and 90% points of a target, as one ONNX graph."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.ensemble import GradientBoostingRegressor

from fieldmark.diffusion.cascade import Floats
from fieldmark.runtime import Session
from fieldmark_export.graphs import OPSETS, GraphBuilder, check_parity

LOW, MEDIAN, HIGH = 0.1, 0.5, 0.9


class Term(NamedTuple):
    """A fitted regressor, and its share in one of the graph's columns."""

    regressor: Any
    share: float = 1


def boosted(point: float, seed: int, **settings: float) -> Any:
    return GradientBoostingRegressor(
        loss="quantile", alpha=point, subsample=0.7, random_state=seed, **settings
    )


def quantile_graph(name: str, features: Floats, columns: Sequence[Sequence[Term]]) -> bytes:
    """The graph is checked against its regressors on `features`."""
    table = features.astype(np.float32)
    builder = GraphBuilder()
    given = builder.input("features", TensorProto.FLOAT, "rows", table.shape[1])
    declared = [(given, FloatTensorType([None, table.shape[1]]))]

    def scaled(term: Term) -> str:
        part = convert_sklearn(term.regressor, initial_types=declared, target_opset=OPSETS)
        return builder.node(
            "Mul", *builder.inline(part, "variable"), builder.constant(term.share, np.float32)
        )

    sums = [builder.node("Sum", *map(scaled, terms)) for terms in columns]
    graph = builder.output(builder.node("Concat", *sums, axis=1), len(columns), "quantiles")
    expected = [
        sum(share * regressor.predict(table) for regressor, share in terms) for terms in columns
    ]
    check_parity(name, Session(graph).run({"features": table}), np.transpose(expected), 1e-4)
    return graph
