"""Write hashtag studies as one HTML page, and as JSON."""

import base64
import io
import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from fieldmark.analysis.hashtags import Series
from fieldmark.analysis.plots import hourly_figure, scatter_figure
from fieldmark.analysis.study import hour_pairs, pooled_errors, study


def write_study(folder: Path, series: Sequence[Series], splits: Sequence[datetime]) -> None:
    studies, pooled = [study(each, splits) for each in series], pooled_errors(series, splits)
    sections = []
    for each, own in zip(series, studies, strict=True):
        best = own.rich or own.basic
        scatter = best and embedded(scatter_figure(hour_pairs(each), best.top_three))
        sections.append((own, embedded(hourly_figure(each)), scatter))
    templates = Environment(loader=PackageLoader("fieldmark.analysis", "."), autoescape=True)
    page = templates.get_template("study.html").render(sections=sections, pooled=pooled)
    figures = {"hashtags": list(map(asdict, studies)), "pooled": list(map(asdict, pooled))}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "study.json").write_text(json.dumps(figures, indent=2), "utf-8")
    (folder / "study.html").write_text(page, "utf-8")


def embedded(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=130)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
