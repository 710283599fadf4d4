"""Install Fieldmark in each of the ways that a user can, outside the checkout, and run each.

`make check-install` runs this on the last commit. It needs a package index, and takes minutes.
test_install.py repeats its quick parts.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[1]
CLIENT_ALONE = {"fieldmark-client", "grpcio", "protobuf", "typing-extensions"}  # grpcio needs it.
OPTIONAL = re.compile(r"kafka|^ray$|websocket|opentelemetry|torch")
ACCOUNT = {"name": "Maria Quill"}
CLIENT_JOB = f"""
import sys
from fieldmark_client import Client
with Client(sys.argv[1]) as client:
    print(*(result.predictions["role"].label for result in client.classify([{ACCOUNT}])))
"""
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(folder, *command, check=True):
    outcome = subprocess.run(
        list(map(str, command)), cwd=folder, env=ENVIRONMENT, capture_output=True, text=True
    )
    assert not (check and outcome.returncode), outcome.stdout[-3000:] + outcome.stderr[-3000:]
    return outcome.stdout + outcome.stderr * bool(outcome.returncode)


def build_wheel(source, folder):
    run(source, sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ".")
    (wheel,) = folder.glob("*.whl")
    return wheel


class Venv:
    """An environment with nothing in it, not even pip. Its programs run in its own folder."""

    def __init__(self, folder):
        self.folder = folder
        if not folder.exists():
            run(folder.parent, sys.executable, "-m", "venv", "--without-pip", folder)

    def run(self, name, *arguments, check=True):
        return run(self.folder, self.folder / "bin" / name, *arguments, check=check)

    def pip(self, *arguments):
        pip = [sys.executable, "-m", "pip", "--python", self.folder / "bin/python"]
        return run(self.folder, *pip, *arguments)

    def packages(self):
        listed = json.loads(self.pip("list", "--format=json", "--disable-pip-version-check"))
        return {package["name"].lower().replace("_", "-") for package in listed}


@contextmanager
def serving(venv):
    command = [venv.folder / "bin/fieldmark", "serve", "--port", "0", "--metrics-port", "0"]
    options = {"cwd": venv.folder, "env": ENVIRONMENT, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as server:
        try:
            found = (re.search(r"serving on (\S+)", line) for line in server.stderr)
            yield next(filter(None, found))[1]
        finally:
            server.terminate()


def check_client_alone(venv, wheel, address):
    venv.pip("install", "--no-compile", wheel)
    assert venv.packages() <= CLIENT_ALONE, venv.packages()
    assert venv.run("python", "-c", CLIENT_JOB, address) == "female\n"


def check_classify(venv):
    (venv.folder / "accounts.jsonl").write_text(json.dumps(ACCOUNT))
    row = venv.run("fieldmark", "classify", "accounts.jsonl", "--format", "jsonl")
    assert json.loads(row)["predictions"]["role"]["label"] == "female"


def check_both_installed(venv, wheel, client_wheel):
    """Removing either takes the files that they share. docs/clients.md gives this repair."""
    venv.pip("install", client_wheel)
    check_classify(venv)
    venv.pip("uninstall", "--yes", "fieldmark-client")
    assert "fieldmark_client" in venv.run("fieldmark", "classify", "accounts.jsonl", check=False)
    venv.pip("install", "--force-reinstall", "--no-deps", wheel)
    check_classify(venv)


def check_demo(clone):
    assert "brand" in run(clone, "make", "demo", f"PYTHON={sys.executable}")
    assert not (unwanted := set(filter(OPTIONAL.search, Venv(clone / ".venv").packages()))), (
        unwanted
    )


def main(work):
    url = f"git+file://localhost{ROOT}"  # Older versions of pip need the host.
    clone = work / "clone"
    run(work, "git", "clone", ROOT, clone)
    wheel = build_wheel(clone, work / "wheel")
    client_wheel = build_wheel(clone / "clients/python", work / "client-wheel")
    check_demo(clone)
    print("ok: make demo runs, with no optional part", flush=True)
    shutil.rmtree(clone)  # So that nothing below can depend on it.

    whole = Venv(work / "from-wheel")
    whole.pip("install", f"{wheel}[cpu]")
    check_classify(whole)
    with serving(whole) as address:
        print(f"ok: the wheel ({wheel.stat().st_size:,} bytes) classifies and serves", flush=True)
        check_client_alone(Venv(work / "client"), client_wheel, address)
        print(
            f"ok: the client's wheel ({client_wheel.stat().st_size:,} bytes) calls it", flush=True
        )
        check_client_alone(Venv(work / "git-client"), f"{url}#subdirectory=clients/python", address)
    from_git = Venv(work / "from-git")
    from_git.pip("install", f"fieldmark[cpu] @ {url}")
    check_classify(from_git)
    print("ok: a git URL gives the whole, or the client alone", flush=True)
    check_both_installed(whole, wheel, client_wheel)
    print("ok: reinstalling repairs the removal of the other distribution")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
