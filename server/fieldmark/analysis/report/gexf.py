"""The reshare network as GEXF 1.2, which Gephi and NetworkX both read."""

import re
from collections.abc import Iterator, Sequence
from math import isnan
from typing import TextIO
from xml.sax.saxutils import quoteattr

from fieldmark.analysis.report.dump import NOT_IN_DUMP, DumpAnalysis
from fieldmark.output.results import distinct_columns
from fieldmark.output.rows import Cell, Columns

START = """<?xml version="1.0" encoding="UTF-8"?>
<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">
<meta><creator>Fieldmark</creator></meta>
<graph defaultedgetype="directed" mode="static">
"""
TYPES = {str: "string", int: "long", float: "double", bool: "boolean"}
COUNTS: Columns = dict.fromkeys(("reshares_received", "reshares_made", "followers", "posts"), int)
RESERVED: Columns = {"id": str, "label": str}  # Every node has these already.
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_gexf(file: TextIO, analysis: DumpAnalysis) -> None:
    """Write the network. An edge goes from resharer to author, and weighs their reshares."""
    ids = node_ids(analysis)
    file.write(f'{START}<attributes class="node">\n')
    for number, (name, kind) in enumerate(attribute_columns(analysis)):
        file.write(f'<attribute id="{number}" title={quoted(name)} type="{TYPES[kind]}"/>\n')
    file.write("</attributes>\n<nodes>\n")
    for node, label, cells in node_rows(analysis):
        values = "".join(
            f'<attvalue for="{number}" value={quoted(cell)}/>'
            for number, cell in enumerate(cells)
            if cell is not None and cell != ""
        )
        file.write(
            f"<node id={ids[node]} label={quoted(label)}><attvalues>{values}</attvalues></node>\n"
        )
    file.write("</nodes>\n<edges>\n")
    for number, ((resharer, author), weight) in enumerate(analysis.network.edges.items()):
        file.write(
            f'<edge id="{number}" source={ids[resharer]} target={ids[author]} weight="{weight}"/>\n'
        )
    file.write("</edges>\n</graph>\n</gexf>\n")


def quoted(cell: Cell) -> str:
    if not isinstance(cell, str) or cell.isalnum():
        return f'"{cell}"'
    return quoteattr(NOT_XML.sub("\ufffd", cell))


def node_ids(analysis: DumpAnalysis) -> dict[int, str]:
    """Each node's id, quoted. An id that an earlier account has gets the row's number too."""
    names = [*(account.id for account in analysis.accounts), *analysis.network.outsiders]
    nodes: dict[str, int] = {}
    for node in analysis.network.nodes:
        name = names[node]
        while not name or nodes.setdefault(quoted(name), node) != node:
            name += f"#{node + 1}"
    return {node: name for name, node in nodes.items()}


def attribute_columns(analysis: DumpAnalysis) -> Sequence[tuple[str, type]]:
    wanted = [*RESERVED.items(), *((name, str) for name in analysis.models), *COUNTS.items()]
    wanted += [("screen_name", str), ("name", str), ("influence", float)]
    wanted += [("total_influence", float), ("only_reshared", bool)]
    for name, model in analysis.models.items():
        wanted += [(f"{name}_{label}", float) for label in model.labels]
    return list(distinct_columns(wanted).items())[len(RESERVED) :]


def node_rows(analysis: DumpAnalysis) -> Iterator[tuple[int, str, list[Cell]]]:
    """Each node's label, and its cells of `attribute_columns`."""
    network, classes = analysis.network, list(map(analysis.classes, analysis.models))
    tables = [results.probabilities.round(4).tolist() for results in analysis.results.values()]
    for node in network.nodes:
        if node >= network.accounts:
            name = network.outsiders[node - network.accounts].removeprefix("@")
            yield node, name, [*[NOT_IN_DUMP] * len(classes), network.received[node], 0]
            continue
        each = analysis.accounts[node]
        cells: list[Cell] = [own[node] for own in classes]
        cells += [network.received[node], network.made[node], each.followers, each.posts]
        cells += [each.screen_name, each.name, *analysis.influence_of(each.id)]
        cells.append(str(each.only_reshared).lower())
        cells += [None if isnan(value) else value for table in tables for value in table[node]]
        yield node, each.screen_name or each.name or each.id, cells
