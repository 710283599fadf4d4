"""Pictures and parts of pictures drawn from scratch: backgrounds, text, default avatars."""

import io
import string
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

CANVAS = 128
Colour = tuple[int, int, int]

# Background and figure, in the manner of Twitter, Bluesky, Mastodon, Instagram and Facebook.
PLACEHOLDER_COLOURS: list[tuple[Colour, Colour]] = [
    ((204, 214, 221), (101, 119, 134)),
    ((0, 112, 255), (255, 255, 255)),
    ((217, 225, 232), (155, 174, 200)),
    ((219, 219, 219), (255, 255, 255)),
    ((201, 204, 209), (255, 255, 255)),
]


def any_colour(random: Random) -> Colour:
    return (random.randrange(256), random.randrange(256), random.randrange(256))


def plain_background(random: Random) -> Image.Image:
    """White, black, one colour, or a blend of two."""
    colour = random.choices([(255, 255, 255), (0, 0, 0), any_colour(random)], [4, 1, 5])[0]
    background = Image.new("RGB", (CANVAS, CANVAS), colour)
    if random.random() < 0.2:
        blend = Image.linear_gradient("L").rotate(90 * random.randrange(4)).resize(background.size)
        background.paste(any_colour(random), mask=blend)
    return background


def random_text(random: Random, colour: Colour, lines: int = 1) -> Image.Image:
    """Made-up words on a transparent background."""
    words = [
        "".join(random.choices(string.ascii_letters, k=random.randint(3, 9))) for _ in range(lines)
    ]
    text = random.choice([str.upper, str.title])("\n".join(words))
    image = Image.new("RGBA", (300, 44 * lines), (*colour, 0))
    ImageDraw.Draw(image).text(
        (4, 2),
        text,
        fill=colour,
        font=ImageFont.load_default(30),
        align="center",
        stroke_width=random.randrange(3),
    )
    return image.crop(image.getbbox())


def default_avatar(random: Random) -> Image.Image:
    """A blank, an egg or a head and shoulders, as platforms give to new accounts."""
    shape = random.choices(["blank", "egg", "bust"], [1, 2, 5])[0]
    if shape == "blank":
        return plain_background(random)
    background, figure = random.choice(PLACEHOLDER_COLOURS)
    if shape == "egg" or random.random() < 0.25:
        background, figure = any_colour(random), (random.randint(235, 255),) * 3
    size = 2 * CANVAS  # Drawn large and shrunk, for smooth edges.
    image = Image.new("RGB", (size, size), background)
    draw = ImageDraw.Draw(image)
    if shape == "egg":
        turn = np.linspace(0, 2 * np.pi, 60)
        height = random.uniform(0.26, 0.38)
        across = 0.5 + random.uniform(0.72, 0.84) * height * np.sin(turn) * (1 - np.cos(turn) / 6)
        down = 0.5 - height * np.cos(turn)
        draw.polygon((size * np.column_stack([across, down])).ravel().tolist(), fill=figure)
    else:
        head, middle = random.uniform(0.13, 0.22), random.uniform(0.34, 0.44)
        tall, wide = head * random.uniform(1, 1.25), random.uniform(0.25, 0.42)
        neck = middle + tall + random.uniform(-0.03, 0.07)
        for box in (
            (0.5 - head, middle - tall, 0.5 + head, middle + tall),
            (0.5 - wide, neck, 0.5 + wide, neck + random.uniform(0.45, 0.8)),
        ):
            draw.ellipse([size * edge for edge in box], fill=figure)
        if random.random() < 0.4:
            draw.rectangle((0, size * random.uniform(0.8, 0.92), size, size), fill=background)
    return image.reduce(2)


def soft_oval(side: int) -> Image.Image:
    mask = Image.new("L", (side, side))
    ImageDraw.Draw(mask).ellipse((side * 0.04, -side * 0.04, side * 0.96, side), fill=255)
    return mask.filter(ImageFilter.BoxBlur(side / 20))


def filled_with(logo: Image.Image, colour: Colour) -> Image.Image:
    """The one-colour version of a logo, whose white parts become holes as in a real one."""
    pixels = np.array(logo.convert("RGBA"))
    ink = pixels[..., 3] * (pixels[..., :3].min(axis=2) < 235)
    if ink.sum() > 0.1 * pixels[..., 3].sum():
        pixels[..., 3] = ink
    pixels[..., :3] = colour
    return Image.fromarray(pixels)


def encoded(image: Image.Image, file_format: str = "PNG", **options: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, file_format, **options)
    return buffer.getvalue()
