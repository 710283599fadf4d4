"""Find model folders."""

import re
from pathlib import Path

from fieldmark.common.errors import FieldmarkError, InvalidOption

MANIFEST = "manifest.json"
MODEL_NAME = re.compile(r"\w[\w.-]{0,63}(@\w[\w.-]{0,63})?")
SHIPPED_MODELS = Path(__file__).parents[1] / "models"
DIFFUSION_GRAPHS = "diffusion"  # Written beside the models, with no manifest.


def find_models(own_models: Path | None = None) -> dict[str, Path]:
    """Folders by name: the shipped models, and the user's, which replace any of the same name."""
    folders = folders_in(SHIPPED_MODELS)
    if own_models is not None:
        folders |= folders_in(own_models)
    if not folders:
        raise FieldmarkError(f"no model in {SHIPPED_MODELS}: reinstall Fieldmark")
    return folders


def folders_in(root: Path) -> dict[str, Path]:
    """`root` if it is a model, or else the models in it. A damaged one raises."""
    try:
        if is_model(root):
            return {base_name(root.resolve().name): root}
        return {
            path.name: path
            for path in visible_entries(root)
            if (path.is_dir() or not path.exists()) and is_model(path)  # A dangling link raises.
        }
    except OSError as error:
        raise FieldmarkError(f"cannot read {error.filename}: {error.strerror}") from error


def check_name(name: str) -> None:
    if not MODEL_NAME.fullmatch(name):
        raise InvalidOption("--name: use letters, digits, _, . and - only, and perhaps one @TAG")


def base_name(name: str) -> str:
    """The model of which NAME@TAG is another version."""
    return name.partition("@")[0]


def is_model(folder: Path) -> bool:
    names = [path.name for path in visible_entries(folder)]
    if MANIFEST in names:
        return True
    if folder.name != DIFFUSION_GRAPHS and any(name.endswith(".onnx") for name in names):
        raise FieldmarkError(f"{folder} holds ONNX files but no {MANIFEST}")
    return False


def visible_entries(folder: Path) -> list[Path]:
    """List a folder, less hidden entries and a volume's `lost+found`, which only root can read."""
    return sorted(
        path
        for path in folder.iterdir()
        if not path.name.startswith(".") and path.name != "lost+found"
    )
