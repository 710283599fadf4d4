"""Every function, argument, command and option that the user docs show exists."""

import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import fieldmark
from fieldmark.cli.main import main

ROOT = Path(__file__).parents[2]
DOCS = "\n".join(path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
DOTTED = re.compile(r"(?<![\w./-])(?:fieldmark(?:_client)?|diffusion)(?:\.\w+)+")
# The contract's package, a host, files, and the attributes of traces.
NOT_PYTHON = re.compile(r"fieldmark\.(v1|example|batch|lane|status)\b|diffusion\.(md|proto)")


def test_python_names_resolve():
    names = {name for name in DOTTED.findall(DOCS) if not NOT_PYTHON.match(name)}
    assert {"fieldmark.errors.FieldmarkError", "diffusion.fit"} <= names
    for name in names:
        resolve_name(name if name.startswith("fieldmark") else f"fieldmark.{name}")


def test_the_table_of_calls_names_real_arguments():
    rows = re.findall(r"^\| (`\w+\(.*?) \|", (ROOT / "docs/python.md").read_text("utf-8"), re.M)
    calls = dict(re.findall(r"`(\w+)\((.*?)\)`", " ".join(rows)))
    assert calls.keys() >= {"classify", "stream_to", "forecast", "train"}
    for name, arguments in calls.items():
        parameters = inspect.signature(getattr(fieldmark, name)).parameters
        assert set(re.findall(r"(\w+)=", arguments)) <= parameters.keys(), name


def test_commands_have_the_options_that_they_are_shown_with():
    commands = dict(main.commands)
    commands |= {f"models {name}": own for name, own in commands.pop("models").commands.items()}
    shown = re.findall(rf"\bfieldmark ({'|'.join(commands)})( [^`|&#;\n]*)", DOCS)
    assert {command for command, _ in shown} == commands.keys()
    for command, rest in shown:
        known = {name for option in commands[command].params for name in option.opts}
        assert set(re.findall(r"[ \[](--[\w-]+)", rest)) <= known | {"--help"}, command
