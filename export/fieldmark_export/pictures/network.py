"""Fine-tune ResNet-18 to classify a picture as a logo, a woman, a man or none of these."""

from collections.abc import Sequence

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import resnet18
from tqdm import trange

from fieldmark.features.picture import SIDE, to_square
from fieldmark_export.pictures.avatars import AvatarMaker
from fieldmark_export.pictures.sets import CLASSES, Picture

EARLY_SIDE = 64  # Twice as fast, and enough while the learning rate is high.
EARLY_SHARE = 0.4
BATCH_SIZE = 64
LEARNING_RATE = 1.2e-3


class PictureNetwork(nn.Module):
    """Takes uint8 pixels as Pillow lays them out, so that the server does no arithmetic."""

    def __init__(self) -> None:
        super().__init__()
        self.resnet = resnet18(num_classes=len(CLASSES))
        self.mean = nn.Buffer(255 * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.scale = nn.Buffer(1 / (255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)))

    def logits(self, pixels: Tensor) -> Tensor:
        planes = pixels.permute(0, 3, 1, 2).to(self.mean.dtype)
        logits: Tensor = self.resnet((planes - self.mean) * self.scale)
        return logits

    def forward(self, pixels: Tensor) -> Tensor:
        return self.logits(pixels).float().softmax(dim=1)


def imagenet_weights() -> dict[str, Tensor]:
    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    return {name: tensor for name, tensor in weights.items() if not name.startswith("fc.")}


def fine_tune(
    pictures: Sequence[Picture], pretrained: dict[str, Tensor], steps: int, seed: int
) -> PictureNetwork:
    torch.manual_seed(seed)
    network = PictureNetwork()
    network.resnet.load_state_dict(network.resnet.state_dict() | pretrained)
    network.resnet.to(memory_format=torch.channels_last)
    # The first layers find edges well already, and cost two fifths of a step to train.
    for layer in (network.resnet.conv1, network.resnet.bn1, network.resnet.layer1):
        layer.requires_grad_(False).eval()
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(trained, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, LEARNING_RATE, total_steps=steps, pct_start=0.08
    )
    maker = AvatarMaker(pictures, seed)
    running_loss = float(np.log(len(CLASSES)))
    for step in (progress := trange(steps, desc="picture", mininterval=2)):
        side = EARLY_SIDE if step < EARLY_SHARE * steps else SIDE
        pixels, classes = make_batch(maker, BATCH_SIZE, side)
        logits = network.logits(torch.from_numpy(pixels))
        loss = nn.functional.cross_entropy(logits, torch.tensor(classes), label_smoothing=0.04)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
        running_loss += 0.02 * (loss.item() - running_loss)
        progress.set_postfix(loss=f"{running_loss:.3f}", refresh=False)
    return network.eval()


def make_batch(maker: AvatarMaker, size: int, side: int) -> tuple[NDArray[np.uint8], list[int]]:
    avatars = [maker.make() for _ in range(size)]
    pixels = np.stack([np.asarray(to_square(image, side)) for image, _ in avatars])
    return pixels, [CLASSES.index(label) for _, label in avatars]
