"""What every training run is told."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from fieldmark_export.learners.embedding import TokenTable, minilm_table
from fieldmark_export.pictures.network import imagenet_weights


@dataclass(frozen=True)
class Run:
    data: Path
    work: Path
    seed: int = 0
    picture_steps: int = 3400
    load_resnet: Callable[[], dict[str, Tensor]] = imagenet_weights
    load_token_table: Callable[[], TokenTable] = minilm_table

    def scores_file(self, model: str) -> Path:
        """Where `reference` leaves a model's figures, for `train` to put in its manifest."""
        return self.work / f"scores-{model}-{self.seed}.json"
