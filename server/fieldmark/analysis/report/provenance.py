"""How a report was made: versions, inputs, options, and what was left out."""

import hashlib
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fieldmark.analysis.report.dump import DumpAnalysis
from fieldmark.diffusion.learned import GRAPHS
from fieldmark.output.overlap import DASH, visible_files
from fieldmark.readers.reading import Reading
from fieldmark.readers.sources.locations import name_of

Provenance = dict[str, Any]

READING_OPTIONS = ("encoding", "text_column", "columns", "per", "date_order", "has_header")


class PathNames:
    """Replaces paths in a text with as little of them as tells them apart: a report is shared."""

    def __init__(self, inputs: Sequence[Path], *others: Path | None) -> None:
        whole = {path: Path(os.path.normpath(path.absolute())) for path in inputs}
        above = os.path.commonpath([path.parent for path in whole.values()]) if whole else ""
        names = {path: Path(path.name) for path in others if path}
        names |= {path: own.relative_to(above) for path, own in whole.items()}
        self._names = {name_of(path): name_of(name) for path, name in names.items()}
        paths = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        self._pattern = re.compile(rf"(?<!\S)(?:{paths or '(?!)'})(?![^\s/\\:;,])")

    def __call__(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._names[found[0]], text)


def provenance_of(analysis: DumpAnalysis, reading: Reading, named: PathNames) -> Provenance:
    """The contents of provenance.json."""
    log, network = reading.log, analysis.network
    sample, zone, population, counted_at, role = analysis.settings
    output, avatars = reading.options.output, reading.options.avatars
    with ThreadPoolExecutor(1) as pool:  # Hashing needs no GIL, so it runs beside the estimates.
        digests = pool.map(partial(digest_of, output=output), reading.files)
        by_model = analysis.shares
    chosen = {name: getattr(reading.options, name) for name in READING_OPTIONS}
    chosen |= {"by": reading.options.group_by, "timezone": zone and str(zone)}
    chosen |= {"population": population, "counted_at": counted_at and utc_text(counted_at)}
    chosen |= {"role": role != "role" and role}
    chosen |= {f"for {named(name)}": own for name, own in reading.options.by_file.items()}
    chosen |= {"avatars": avatars and avatars.name, "labels": sample and sample.name}
    return {
        "fieldmark": version("fieldmark"),
        "models": {name: model.version for name, model in analysis.models.items()},
        "diffusion_models": digest_of(GRAPHS, None)["sha256"][:12],
        "inputs": [{"name": named(name_of(path))} | next(digests) for path in reading.files],
        "labels": sample and {"name": sample.name} | digest_of(sample, None),
        "options": {name: value for name, value in chosen.items() if value},
        "records_read": log.read,
        "records_skipped": log.skipped,
        "values_left_out": log.left_out.total(),
        "cut_off": list(dict.fromkeys(map(named, (*reading.unread, *log.cut_off)))),
        "failures": [log.reword(named(each)) for each in reading.failures],
        "passed_over": list(map(named, log.passed_over)),
        "warnings": [log.reword(named(each)) for each in log.warnings],
        "accounts": sum(next(iter(by_model.values())).counts.values()),
        "only_reshared": sum(account.only_reshared for account in analysis.accounts),
        "posts": sum(account.posts for account in analysis.accounts),
        "period": analysis.period and [utc_text(time) for time in analysis.period],
        "answers": {name: shares.counts for name, shares in by_model.items()},
        "labelled": {name: shares.labelled for name, shares in by_model.items()},
        "groups_left_out": dict(analysis.groups_left_out),
        "reshares": {
            "all": network.made.total(),
            "in_cascades": analysis.reshares_held,
            "stated": round(analysis.reshares_known),
            "is_sample": analysis.is_sample,
        },
        "network": {
            "nodes": len(network.nodes),
            "edges": len(network.edges),
            "reshares": network.edges.total(),
            "named_only": sum(
                n for node, n in network.received.items() if node >= network.accounts
            ),
        },
    }


def digest_of(path: Path, output: Path | None) -> dict[str, Any]:
    """A path's size and SHA-256. For a folder, that of `sha256sum`'s lines, sorted by path."""
    if path == DASH or not (path.is_file() or path.is_dir()):  # A pipe cannot be read again.
        return {"bytes": None, "sha256": None}
    try:
        if path.is_file():
            return {"bytes": path.stat().st_size, "sha256": file_digest(path)}
        files = {
            each.relative_to(path).as_posix(): each
            for each in visible_files(path)
            if each.is_file() and not (output and each.resolve().is_relative_to(output))
        }
        lines = "".join(f"{file_digest(files[name])}  {name}\n" for name in sorted(files))
        size = sum(each.stat().st_size for each in files.values())
    except OSError:  # The reading has reported it.
        return {"bytes": None, "sha256": None}
    return {"bytes": size, "sha256": hashlib.sha256(os.fsencode(lines)).hexdigest()}


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def utc_text(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
