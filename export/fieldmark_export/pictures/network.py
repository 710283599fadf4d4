"""ResNet-18 at any width, to classify a picture as a logo, a woman, a man or none of these."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor, nn

from fieldmark_export.pictures.sets import CLASSES

# ImageNet's, averaged over the colours: ONNX Runtime applies one number far faster than three.
PIXEL_MEAN, PIXEL_DEVIATION = 114.0, 58.0


class Widths(NamedTuple):
    """The channels of a stage's output, and those inside each of its blocks."""

    outer: int
    inner: tuple[int, int]


FULL_WIDTHS = tuple(Widths(width, (width, width)) for width in (64, 128, 256, 512))
# Later stages lose most: per unit of time, their channels add least. Multiples of 16 run best.
SHIPPED_WIDTHS = (
    Widths(48, (48, 32)),
    Widths(128, (80, 64)),
    Widths(192, (160, 96)),
    Widths(256, (128, 48)),
)


class ConvNorm(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.norm(self.conv(maps))
        return result


class Block(nn.Module):
    def __init__(self, inputs: int, inner: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = ConvNorm(inputs, inner, 3, stride)
        self.second = ConvNorm(inner, outputs, 3)
        self.shortcut = nn.Identity() if stride == 1 else ConvNorm(inputs, outputs, 1, stride)

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.second(self.first(maps).relu_()) + self.shortcut(maps)
        return result.relu_()


class PictureNetwork(nn.Module):
    """Takes uint8 pixels as Pillow lays them out, so that the server does no arithmetic."""

    def __init__(self, widths: Sequence[Widths] = FULL_WIDTHS) -> None:
        super().__init__()
        inputs = widths[0].outer
        self.stem = ConvNorm(3, inputs, 7, stride=2)
        self.stages: list[tuple[Block, Block]] = []
        for outer, inner in widths:
            first = Block(inputs, inner[0], outer, stride=2 if self.stages else 1)
            self.stages.append((first, Block(outer, inner[1], outer, stride=1)))
            inputs = outer
        self.blocks = nn.ModuleList(block for stage in self.stages for block in stage)
        self.head = nn.Linear(inputs, len(CLASSES))

    def stem_maps(self, pixels: Tensor) -> Tensor:
        planes = pixels.permute(0, 3, 1, 2).to(self.head.weight.dtype)
        maps = self.stem((planes - PIXEL_MEAN) * (1 / PIXEL_DEVIATION))
        return nn.functional.max_pool2d(maps.relu_(), 3, stride=2, padding=1)

    def stage_maps(self, pixels: Tensor) -> list[Tensor]:
        maps = [self.stem_maps(pixels)]
        for first, second in self.stages:
            maps.append(second(first(maps[-1])))
        return maps[1:]

    def logits(self, last_maps: Tensor) -> Tensor:
        logits: Tensor = self.head(last_maps.mean(dim=(2, 3)))
        return logits

    def forward(self, pixels: Tensor) -> Tensor:
        return self.logits(self.stage_maps(pixels)[-1]).float().softmax(dim=1)
