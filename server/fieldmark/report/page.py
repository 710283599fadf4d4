"""The report, with its styles, scripts and data inside it."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import IO

from jinja2 import Environment, PackageLoader

from fieldmark.analysis.dump import DumpAnalysis
from fieldmark.analysis.shares import OTHER_PRONOUNS
from fieldmark.readers.records import ReadLog
from fieldmark.report.contents import contents
from fieldmark.report.wording import BLANK_REASON_TEXT, counts_sentence, method_sentence

HERE = Path(__file__).parent
GROUPS = (
    ("role", "brand", "Brands"),
    ("role", "female", "Women"),
    ("role", "male", "Men"),
    ("role", OTHER_PRONOUNS, "Other pronouns"),
    ("bot", "bot", "Bots"),
)
QUESTIONS = {"role": "Brand, woman or man", "bot": "Bot or human"}


def plotting_library() -> str:
    return (files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8")


def write_report(
    file: IO[bytes], analysis: DumpAnalysis, sources: Sequence[str], log: ReadLog
) -> None:
    groups = [
        (label, title, analysis.shares[model].figures[label])
        for model, label, title in GROUPS
        if label in analysis.shares[model].figures
    ]
    bases = [
        (QUESTIONS[model], counts_sentence(model, shares), method_sentence(shares))
        for model, shares in analysis.shares.items()
    ]
    own_script = "".join((HERE / name).read_text("utf-8") for name in ("shared.js", "report.js"))
    scripts = [plotting_library(), own_script]
    templates = Environment(loader=PackageLoader("fieldmark.report", "."), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    page = templates.get_template("report.html").stream(
        sources=sources,
        accounts=len(analysis.accounts),
        posts=sum(account.posts for account in analysis.accounts),
        skipped=log.skipped,
        groups=groups,
        bases=bases,
        why_blank=BLANK_REASON_TEXT,
        all_labelled=all(shares.labelled for shares in analysis.shares.values()),
        data=contents(analysis),
        styles="".join((HERE / name).read_text("utf-8") for name in ("theme.css", "report.css")),
        scripts=scripts,
        script_hashes=" ".join(map(csp_source, scripts)),
    )
    page.dump(file, "utf-8", errors="replace")


def csp_source(script: str) -> str:
    """The script's hash, as a Content-Security-Policy source."""
    digest = hashlib.sha256(script.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"
