"""Fieldmark runs where it cannot write, and writes nothing that it does not need."""

import os
import subprocess
import sys

import pytest

# A file in a folder's place makes it unwritable even for root.
# So does a file size limit, which is how a full disk is imitated.
PROGRAM = """
import resource, sys
from fieldmark.jit import kernel

@kernel
def answer():
    return {answer}

if size := int(sys.argv[1]):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
print(answer(), "loaded" if answer.stats.cache_hits else "compiled")
"""


def python(folder, *arguments, **variables):
    unset = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "FIELDMARK_", "ORT_", "CI")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    command = [sys.executable, "-B", *arguments]
    done = subprocess.run(
        command, cwd=folder, env=inherited | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def run_kernel(folder, answer=1, file_size=0, **variables):
    (folder / "program.py").write_text(PROGRAM.format(answer=answer))
    return python(folder, "program.py", str(file_size), **variables)


@pytest.fixture
def read_only(tmp_path):
    (tmp_path / "__pycache__").touch()
    return tmp_path


@pytest.mark.parametrize("home", [os.devnull, "relative"])
def test_a_kernel_runs_with_no_writable_folder(read_only, home):
    assert run_kernel(read_only, HOME=home, TMPDIR=str(read_only)) == "1 compiled"
    assert {path.name for path in read_only.iterdir()} == {"__pycache__", "program.py"}


def test_the_fallback_cache_spares_the_next_process_from_compiling(read_only):
    variables = {"HOME": os.devnull, "FIELDMARK_FALLBACK_CACHE": str(read_only / "private")}
    assert [run_kernel(read_only, **variables) for _ in range(2)] == ["1 compiled", "1 loaded"]


def test_a_full_disk_neither_fails_a_kernel_nor_leaves_old_code_in_use(tmp_path):
    run_kernel(tmp_path, answer=1)
    (index,) = tmp_path.glob("__pycache__/*.nbi")
    assert run_kernel(tmp_path, answer=2, file_size=index.stat().st_size + 100) == "2 compiled"
    assert run_kernel(tmp_path, answer=2) == "2 compiled"


def test_diffusion_loads_no_inference_code_and_writes_no_device_id(tmp_path):
    program = """
import sys
from fieldmark import diffusion
diffusion.forecast_volumes([[1, 2, 3]])
print([name for name in sys.modules if name.startswith("fieldmark.inference")])
"""
    assert python(tmp_path, "-c", program, HOME=str(tmp_path)) == "[]"
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
