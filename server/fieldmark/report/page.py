"""The report, with its styles, scripts and data inside it."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader

from fieldmark.analysis.survey import Survey
from fieldmark.readers.records import Tally
from fieldmark.report.contents import contents

HERE = Path(__file__).parent
GROUPS = (
    ("role", "brand", "Brands"),
    ("role", "female", "Women"),
    ("role", "male", "Men"),
    ("bot", "bot", "Bots"),
)


def plotting_library() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


def write_report(path: Path, survey: Survey, sources: Sequence[str], tally: Tally) -> None:
    groups = [
        (label, title, shares[label], judged)
        for model, label, title in GROUPS
        for shares, judged in [survey.shares[model]]
        if judged
    ]
    own_script = "".join((HERE / name).read_text("utf-8") for name in ("shared.js", "report.js"))
    scripts = [plotting_library(), own_script]
    templates = Environment(loader=PackageLoader("fieldmark.report", "."), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    page = templates.get_template("report.html").stream(
        sources=sources,
        accounts=len(survey.accounts),
        posts=sum(account.posts for account in survey.accounts),
        skipped=tally.skipped,
        groups=groups,
        data=contents(survey),
        styles="".join((HERE / name).read_text("utf-8") for name in ("theme.css", "report.css")),
        scripts=scripts,
        script_hashes=" ".join(map(allowed, scripts)),
    )
    page.dump(str(path), "utf-8", errors="replace")


def allowed(script: str) -> str:
    """The page runs no script but those that it names so."""
    digest = hashlib.sha256(script.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"
