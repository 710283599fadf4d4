"""Where model folders are."""

from pathlib import Path

from fieldmark.errors import FieldmarkError

MANIFEST = "manifest.json"
SHIPPED_MODELS = Path(__file__).parents[1] / "models"


def find_models(own_models: Path | None = None) -> dict[str, Path]:
    """Folders by name: the shipped models, and the user's, which replace any of the same name."""
    folders = folders_in(SHIPPED_MODELS)
    if own_models is not None:
        own = folders_in(own_models)
        if not own:
            raise FieldmarkError(f"no model in {own_models}: expected NAME/{MANIFEST} inside it")
        folders |= own
    if not folders:
        raise FieldmarkError(f"no model in {SHIPPED_MODELS}: reinstall Fieldmark")
    return folders


def folders_in(root: Path) -> dict[str, Path]:
    if (root / MANIFEST).is_file():
        return {root.resolve().name: root}
    found = sorted(path.parent for path in root.glob(f"*/{MANIFEST}"))
    return {folder.name: folder for folder in found if not folder.name.startswith(".")}
