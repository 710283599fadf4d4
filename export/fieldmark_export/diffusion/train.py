"""Train, or measure, the diffusion graphs."""

from pathlib import Path

from fieldmark.diffusion import size
from fieldmark_export.diffusion import sampled_sizes, sizes, volumes
from fieldmark_export.reference.metrics import Metrics
from fieldmark_export.settings import Run


def train_diffusion(run: Run, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    cascades = sizes.load(run.data)
    (folder / size.GRAPH.name).write_bytes(sizes.train_sizes(cascades, run.seed))
    sampled = sampled_sizes.train_sampled_sizes(cascades, run.seed)
    (folder / size.SAMPLED_GRAPH.name).write_bytes(sampled)
    volumes.train_volumes(list(volumes.load(run.data).values()), folder, run.seed)


def check_diffusion(run: Run, metrics: Metrics) -> None:
    run.work.mkdir(parents=True, exist_ok=True)
    sizes.check_sizes(run, metrics)
    sampled_sizes.check_sampled_sizes(run, metrics)
    volumes.check_volumes(run, metrics)
