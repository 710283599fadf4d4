"""Avatar bytes to a small square of RGB pixels."""

import io
import math
import re
from dataclasses import dataclass
from itertools import islice

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image, ImageOps, ImageStat, UnidentifiedImageError

from fieldmark.common.jit import kernel, unsigned
from fieldmark.engine.arrays import Bytes, Doubles
from fieldmark.engine.features.pictures.header import MAX_PIXELS, declared_size, plain_jpeg_size

FORMATS = ("JPEG", "PNG", "GIF", "WEBP")
SIDE = 96
SMALL_PIXELS = 500_000  # Cheap to decode, whatever the header declared.
MAX_SIDE = 30_000  # Memory also grows with the longer side, however thin the picture.
# For a few bytes, a JPEG scan is a pass over the pixels, and a PNG note a megabyte to inflate.
COSTLY_PARTS = {"JPEG": (b"\xff\xda\x00",), "PNG": (b"iCCP", b"zTXt", b"iTXt")}
MAX_COSTLY_PARTS = 48
MAX_READS = 30_000  # The largest allowed PNG, in the usual 8 kB chunks, takes 12,000.
MAX_ASPECT = 8  # A thinner picture loses its ends before its short side is enlarged.
LIGHT_INK = 190  # Mean luminance above which a see-through picture would vanish on white.

PRECISION = 22  # Bits after the point in a weight, as in Pillow.


class UnreadablePicture(ValueError):
    """The bytes are not a picture that Fieldmark accepts."""


@dataclass(frozen=True)
class Frame:
    """How the library that trained an imported graph prepares a picture."""

    height: int
    width: int
    resample: int = Image.Resampling.BILINEAR.value
    # The picture is first resized to this height and width, or to this shorter side, and then its
    # centre is cropped. By default it is stretched to the frame.
    resized: tuple[int, int] | int | None = None
    is_grey: bool = False
    rounds_margin: bool = False  # Of a crop, as torchvision does. Transformers takes its floor.

    @property
    def is_plain(self) -> bool:
        """Whether it is a square in colour, to which a picture is stretched bilinearly."""
        is_stretched = not self.resized and self.resample == Frame.resample
        return is_stretched and self.height == self.width and not self.is_grey


class LimitedReads(io.BytesIO):
    """A file that refuses too many reads, since Pillow walks chunks and padding in Python."""

    reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.reads += 1
        if self.reads > MAX_READS:
            raise ValueError("it has too many parts")
        return super().read(size)


def decode_picture(data: bytes, size: int | Frame) -> Bytes:
    """Return rows of pixels, upright and opaque: a square with sides of `size`, or a frame."""
    try:
        declared = check_declared_cost(data)
        if (pixels := decode_plain_jpeg(data, size)) is not None:
            return pixels
        image = open_within_limits(data, declared)
        if isinstance(size, int):  # Decoding at a smaller scale would change a frame's pixels.
            image.draft("RGB", (size, size))
        ImageOps.exif_transpose(image, in_place=True)
        return (
            framed(image, size) if isinstance(size, Frame) else np.asarray(to_square(image, size))
        )
    except UnidentifiedImageError:
        raise UnreadablePicture("not a JPEG, PNG, GIF or WebP picture") from None
    except Image.DecompressionBombError:
        raise UnreadablePicture(f"more than {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        raise UnreadablePicture(f"damaged picture ({error})") from error


def check_declared_cost(data: bytes) -> int:
    """Refuse too many pixels or costly parts, before any decoder runs. Return the pixel count."""
    file_format, declared = declared_size(data)
    if declared > MAX_PIXELS:
        raise Image.DecompressionBombError
    # `re` finds a few bytes in half the time that `bytes.count` takes.
    parts = (
        found for part in COSTLY_PARTS.get(file_format, ()) for found in re.finditer(part, data)
    )
    if any(islice(parts, MAX_COSTLY_PARTS, None)):
        raise ValueError("it has too many parts")
    return declared


def decode_plain_jpeg(data: bytes, size: int | Frame) -> Bytes | None:
    """Decode the usual JPEG avatar to Pillow's pixels, but sooner. Return None for any other."""
    width, height = plain_jpeg_size(data) or (0, 0)
    if not 0 < height <= width <= MAX_SIDE or (isinstance(size, Frame) and not size.is_plain):
        return None
    side, factors = (size.width, ()) if isinstance(size, Frame) else (size, (8, 4, 2))
    shrink = next((factor for factor in factors if height >= factor * side), 1)  # As `draft`.
    try:
        pixels = simplejpeg.decode_jpeg(
            data,
            min_height=math.ceil(height / shrink),
            min_width=math.ceil(width / shrink),
        )
    except ValueError:  # It refuses any damage, and Pillow can read past some.
        return None
    return resize_rgb(pixels, side)


def open_within_limits(data: bytes, declared: int) -> Image.Image:
    """Open a picture, unless it would cost far more to decode than its header and size suggest."""
    image = Image.open(LimitedReads(data), formats=FORMATS)
    if image.width * image.height > max(declared, SMALL_PIXELS):
        raise ValueError("it is larger than its header says")
    if max(image.size) > MAX_SIDE:
        raise ValueError(f"it has a side of over {MAX_SIDE:,} pixels")
    return image


def to_square(image: Image.Image, side: int) -> Image.Image:
    """Make a picture an opaque square. It is stretched, as a crop could lose a face or a word."""
    return resized_opaque(image, (side, side), Image.Resampling.BILINEAR)


def framed(image: Image.Image, frame: Frame) -> Bytes:
    resized = frame.resized or (frame.height, frame.width)
    if isinstance(resized, int):
        if (excess := max(image.size) - MAX_ASPECT * min(image.size)) > 0:
            across, down = (excess // 2, 0) if image.width > image.height else (0, excess // 2)
            image = ImageOps.crop(image, (across, down, across, down))
        width, height = (resized * side // min(image.size) for side in image.size)
    else:
        height, width = resized
    image = resized_opaque(image, (width, height), frame.resample)
    margins = (width - frame.width) / 2, (height - frame.height) / 2
    left, top = (round(each) if frame.rounds_margin else math.floor(each) for each in margins)
    image = image.crop((left, top, left + frame.width, top + frame.height))
    return np.atleast_3d(np.asarray(image.convert("L") if frame.is_grey else image))


def resized_opaque(image: Image.Image, size: tuple[int, int], resample: int) -> Image.Image:
    if image.mode == "I;16":  # Pillow would clip these to white rather than scale them.
        image = image.point(lambda value: value / 257)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    image = image.resize(size, resample)
    return on_contrasting_ground(image) if mode == "RGBA" else image


def on_contrasting_ground(image: Image.Image) -> Image.Image:
    opacity = image.getchannel("A")
    ink = ImageStat.Stat(image.convert("L"), mask=opacity)
    is_light = ink.sum[0] > LIGHT_INK * ink.count[0]
    ground = Image.new("RGB", image.size, (32, 32, 32) if is_light else "white")
    ground.paste(image, mask=opacity)
    return ground


def brightness(pixels: Bytes) -> float:
    """The mean of HSV's value channel, from 0 to 1."""
    value = np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
    return int(value.sum()) / (255 * value.size)


def resize_rgb(pixels: Bytes, side: int) -> Bytes:
    """Resize height x width x 3 pixels to `side` x `side` x 3, as Pillow's bilinear filter does.

    Stored models were trained on Pillow's pixels, but its resize costs as much as decoding does.
    The width is resized first. Pillow does the same, and so rounds alike, unless a picture is tall.
    """
    rows = pixels.reshape(len(pixels), -1)
    for _ in ("width", "height"):  # Only whole rows blend fast, so columns are turned into rows.
        columns = np.empty((rows.shape[1] // 3, 3 * len(rows)), np.uint8)
        transpose_pixels(rows, columns)
        rows = np.empty((side, columns.shape[1]), np.uint8)
        blend_rows(columns, rows, np.empty(len(columns)), np.empty(columns.shape[1], np.int32))
    return rows.reshape(side, side, 3)


@kernel
def blend_rows(source: Bytes, target: Bytes, weights: Doubles, sums: NDArray[np.int32]) -> None:
    """Make each row of `target` a mean of the nearby rows of `source`, with triangular weights."""
    scale = len(source) / len(target)
    reach = max(scale, 1.0)
    for new in range(len(target)):
        centre = (new + 0.5) * scale
        first, end = max(int(centre - reach + 0.5), 0), min(int(centre + reach + 0.5), len(source))
        total = 0.0
        for old in range(first, end):
            weights[old] = max(1 - abs((old - centre + 0.5) * (1 / reach)), 0.0)
            total += weights[old]
        for place in range(len(sums)):
            sums[place] = 1 << (PRECISION - 1)
        for old in range(first, end):
            weight = np.int32(0.5 + weights[old] / total * (1 << PRECISION))
            for place in range(len(sums)):
                sums[place] += weight * source[old, place]
        for place in range(len(sums)):
            target[new, place] = sums[place] >> PRECISION


@kernel
def transpose_pixels(source: Bytes, target: Bytes) -> None:
    for column in range(len(target)):
        for row in range(len(source)):
            for channel in range(3):
                byte = source[row, unsigned(3 * column + channel)]
                target[column, unsigned(3 * row + channel)] = byte
