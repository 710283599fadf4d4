"""What only the web app needs: lookups, explanations, styles, and safe copies of pictures."""

import base64
import io
from pathlib import Path

from PIL import Image

from fieldmark.analysis.evaluation.explanation import explain as explain
from fieldmark.analysis.report import page
from fieldmark.engine.features.pictures.decoding import SIDE, UnreadablePicture, decode_picture
from fieldmark.feeds.lookup.errors import LookupFailed as LookupFailed
from fieldmark.feeds.lookup.handles import handle_in as handle_in
from fieldmark.feeds.lookup.networks import Lookups as Lookups


def shared_assets() -> list[Path]:
    """The script and the style sheet that a report shares with other pages."""
    page.plotting_library()  # A missing extra is found now, and not after an upload.
    return [page.HERE / "shared.js", page.HERE / "theme.css"]


def thumbnail(avatar: bytes) -> str | None:
    """The picture as the models see it, as a data URL. So a page never shows an untrusted file."""
    try:
        pixels = decode_picture(avatar, SIDE)
    except UnreadablePicture:
        return None
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
