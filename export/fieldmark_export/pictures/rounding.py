"""Put a network's weights on the int8 grid, changing its answers as little as possible."""

import copy

import torch
from torch import Tensor, nn

from fieldmark_export.pictures.network import ConvNorm, PictureNetwork
from fieldmark_export.pictures.pruning import BATCH_SIZE, Moments, by_place, patches_of

WEIGHT_LEVELS = 64  # On each side of zero, with `reduce_range`.
DAMPING = 0.01  # As a share of the inputs' mean variance.


@torch.no_grad()
def with_rounded_weights(network: PictureNetwork, calibration: Tensor) -> PictureNetwork:
    network = copy.deepcopy(network)
    layers = [layer for layer in network.modules() if isinstance(layer, ConvNorm)]
    hooks = [layer.register_forward_pre_hook(round_layer) for layer in layers]
    network(calibration)
    for hook in hooks:
        hook.remove()
    return network


def round_layer(layer: nn.Module, inputs: tuple[Tensor]) -> None:
    assert isinstance(layer, ConvNorm)
    moments = Moments()
    for maps in torch.split(inputs[0], BATCH_SIZE):
        moments.add(by_place(patches_of(layer.conv, maps)))
    exact = layer.conv.weight.flatten(1).double()
    weights = rounded(exact, moments.covariance.double())
    layer.norm.get_buffer("running_mean").add_((weights - exact) @ moments.mean.double())
    layer.conv.weight.copy_(weights.view_as(layer.conv.weight))


def rounded(weights: Tensor, covariance: Tensor) -> Tensor:
    """Round a column at a time, and let the later ones make up for its error, as GPTQ does.

    Rounding each weight to the nearest level shifts sharp faces towards one class.
    """
    damping = (DAMPING * covariance.diagonal().mean() + 1e-12) * torch.eye(len(covariance))
    spread = torch.linalg.cholesky(torch.linalg.inv(covariance + damping), upper=True)
    largest, places = weights.abs().max(dim=1, keepdim=True)
    step = largest.clamp(min=1e-12) / WEIGHT_LEVELS
    levels = (weights / step).T.contiguous()
    # ONNX Runtime takes each row's grid from its largest weight, so that one must not move.
    is_largest = torch.arange(len(levels))[:, None] == places.T
    nearest = levels.round()
    for at, column in enumerate(levels):
        chosen = column.round().clamp(-WEIGHT_LEVELS, WEIGHT_LEVELS)
        chosen = torch.where(is_largest[at], nearest[at], chosen)
        levels[at + 1 :].addr_(spread[at, at + 1 :] / spread[at, at], chosen - column)
        levels[at] = chosen
    return levels.T * step
