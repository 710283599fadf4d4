"""Print the hardware and the versions that a run's figures are from."""

import platform
import re
from importlib.metadata import version
from pathlib import Path

from loky import cpu_count


def print_machine() -> None:
    info = Path("/proc/cpuinfo").read_text()
    names = re.findall(r"model name\s*: (.*)", info) or [platform.machine()]
    flags = [flag for flag in ("avx2", "avx512f", "avx512_vnni", "avx_vnni") if flag in info]
    print(f"{cpu_count()} cores of {names[0]} ({', '.join(flags)}).")
    libraries = (f"{name} {version(name)}" for name in ("onnxruntime", "grpcio", "numba"))
    print(f"Python {platform.python_version()}, {', '.join(libraries)}.")


if __name__ == "__main__":
    print_machine()
    print("Figures are medians over rounds, and ± is half their range.\n")
