"""Narrow a trained network: keep the channels that matter most, and refit each layer to them."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from fieldmark_export.pictures.network import Block, ConvNorm, PictureNetwork, Widths

BATCH_SIZE = 32
RANKING_PICTURES = 512
RIDGE = 1e-3  # As a share of the inputs' mean variance.
MAX_PLACES = 36  # Per picture. Neighbours in a large map add cost and little else.


class Moments:
    """The means and covariances of rows that arrive in parts."""

    def __init__(self) -> None:
        self.count = 0
        self.sums = self.products = torch.zeros(())

    def add(self, rows: Tensor) -> None:
        self.count += len(rows)
        self.sums = self.sums + rows.sum(dim=0)
        self.products = self.products + rows.T @ rows

    @property
    def mean(self) -> Tensor:
        return self.sums / self.count

    @property
    def covariance(self) -> Tensor:
        return self.products / self.count - self.mean.outer(self.mean)

    def regression(self, inputs: int) -> tuple[Tensor, Tensor]:
        """The weights and bias that best give the other columns from the first `inputs`."""
        own, shared = self.covariance[:inputs].tensor_split([inputs], dim=1)
        ridge = (RIDGE * own.diagonal().mean() + 1e-12) * torch.eye(inputs)
        weights = torch.linalg.solve(own + ridge, shared).T
        return weights, self.mean[inputs:] - weights @ self.mean[:inputs]


def by_place(maps: Tensor) -> Tensor:
    """A row of channels for each place of each picture."""
    return maps.movedim(1, -1).flatten(end_dim=-2)


def patches_of(conv: nn.Conv2d, maps: Tensor) -> Tensor:
    """What the convolution reads at each place."""
    size = conv.kernel_size[0]
    return nn.functional.unfold(maps, size, padding=size // 2, stride=conv.stride[0])


def in_batches(layer: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    return torch.cat([layer(part) for part in torch.split(inputs, BATCH_SIZE)])


def ranked_channels(covariances: Tensor, sensitivities: Tensor) -> Tensor:
    """Greedily, the channel that explains most of what the earlier ones leave unexplained.

    Both arguments have a matrix for each layer that shares the channels. A sensitivity is the
    covariance of the logits' gradients, so that variance counts as far as the answer depends on it.
    """
    left, weighted = covariances.clone(), sensitivities @ covariances
    floor = 1e-6 * left.diagonal(dim1=1, dim2=2).mean() + 1e-12
    order: list[int] = []
    for _ in range(left.shape[1]):
        variances = left.diagonal(dim1=1, dim2=2).clamp(min=0) + floor
        gains = ((left * weighted).sum(dim=1) / variances).sum(dim=0)
        gains[order] = -torch.inf
        order.append(best := int(gains.argmax()))
        explained = left[:, None, best] / variances[:, best, None, None]
        weighted -= weighted[:, :, best, None] * explained
        left -= left[:, :, best, None] * explained
    return torch.tensor(order)


def channel_ranks(network: PictureNetwork, pixels: Tensor) -> dict[nn.Module, Tensor]:
    """Best first: each block's outputs under the block, and its inner ones under `second`."""
    seen: dict[nn.Module, Tensor] = {}
    layers: list[nn.Module] = [
        layer for stage in network.stages for block in stage for layer in (block, block.second)
    ]
    values, gradients = ({layer: Moments() for layer in layers} for _ in range(2))

    def record(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        seen[layer] = output if isinstance(layer, Block) else inputs[0]

    hooks = [layer.register_forward_hook(record) for layer in layers]
    for part in torch.split(pixels, BATCH_SIZE):
        logits = network.logits(network.stage_maps(part)[-1]).log_softmax(dim=1)
        found = torch.autograd.grad(logits, list(seen.values()), torch.randn_like(logits))
        for (layer, maps), gradient in zip(seen.items(), found, strict=True):
            values[layer].add(by_place(maps.detach()))
            gradients[layer].add(by_place(gradient))
    for hook in hooks:
        hook.remove()

    def ranked(*sharing: nn.Module) -> Tensor:
        return ranked_channels(
            torch.stack([values[layer].covariance for layer in sharing]),
            torch.stack([gradients[layer].covariance for layer in sharing]),
        )

    ranks: dict[nn.Module, Tensor] = {}
    for stage in network.stages:
        ranks |= dict.fromkeys(stage, ranked(*stage))
        ranks |= {block.second: ranked(block.second) for block in stage}
    return ranks


def refit(layer: ConvNorm, inputs: Tensor, targets: Tensor) -> None:
    """Least squares, with a batch norm that gives the same outputs in training as after it."""
    conv, moments = layer.conv, Moments()
    for maps, wanted in zip(*(torch.split(x, BATCH_SIZE) for x in (inputs, targets)), strict=True):
        patches = patches_of(conv, maps)
        places = torch.randperm(patches.shape[2])[:MAX_PLACES]
        moments.add(by_place(torch.cat([patches[..., places], wanted.flatten(2)[..., places]], 1)))
    width = conv.weight[0].numel()
    weights, _ = moments.regression(width)
    # Rows of one length, so that the optimiser's steps are the same share of each.
    lengths = weights.norm(dim=1).clamp(min=1e-6)
    conv.weight.copy_((weights / lengths[:, None]).view_as(conv.weight))
    variances = ((weights @ moments.covariance[:width, :width]) * weights).sum(dim=1) / lengths**2
    layer.norm.get_buffer("running_mean").copy_(weights @ moments.mean[:width] / lengths)
    layer.norm.get_buffer("running_var").copy_(variances)
    layer.norm.weight.copy_(lengths * (variances + layer.norm.eps).sqrt())
    layer.norm.bias.copy_(moments.mean[width:])


def pruned(teacher: PictureNetwork, widths: Sequence[Widths], pixels: Tensor) -> PictureNetwork:
    """Each layer is fitted on the pruned layers' outputs, so that it makes up for their errors."""
    ranks = channel_ranks(teacher, pixels[:RANKING_PICTURES])
    student = PictureNetwork(widths).eval()
    kept = ranks[teacher.stages[0][0]][: widths[0].outer]
    stem = teacher.stem.state_dict()
    student.stem.load_state_dict({key: x[kept] if x.ndim else x for key, x in stem.items()})
    with torch.no_grad():
        full, narrow = in_batches(teacher.stem_maps, pixels), in_batches(student.stem_maps, pixels)
        for sources, blocks, (outer, inners) in zip(
            teacher.stages, student.stages, widths, strict=True
        ):
            for source, block, inner in zip(sources, blocks, inners, strict=True):
                kept = ranks[source][:outer]
                hidden, total = in_batches(source.first, full), in_batches(source.shortcut, full)
                refit(block.first, narrow, hidden[:, ranks[source.second][:inner]])
                if isinstance(block.shortcut, ConvNorm):
                    refit(block.shortcut, narrow, total[:, kept])
                total += in_batches(source.second, hidden.relu_())
                hidden = in_batches(block.first, narrow).relu_()
                passed = in_batches(block.shortcut, narrow)
                refit(block.second, hidden, total[:, kept] - passed)
                full, narrow = total.relu_(), (in_batches(block.second, hidden) + passed).relu_()
        fit_linear(student.head, narrow.mean(dim=(2, 3)), teacher.logits(full))
    return student


@torch.no_grad()
def fit_linear(layer: nn.Linear, inputs: Tensor, targets: Tensor) -> None:
    moments = Moments()
    moments.add(torch.cat([inputs, targets], dim=1))
    weights, bias = moments.regression(layer.in_features)
    layer.weight.copy_(weights)
    layer.bias.copy_(bias)
