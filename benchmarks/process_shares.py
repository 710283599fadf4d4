"""The largest share of a 16-worker server's CPU time that one process takes, by kind of caller.

It can be measured on two cores, and it bounds how far the server scales. Pictures go through the
device process with the CPU provider, and the time of its graph is left out, as a GPU would take it.
"""

import asyncio
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import httpx
from native_load import Generator, build_generator
from prometheus_client.parser import text_string_to_metric_families
from scaling import CALLERS, message_file
from servers import FIELDMARK_SERVE, Server, free_port, started
from tables import print_header, print_row

WORKERS, CONNECTIONS, SECONDS, MAX_SHARE = 16, 64, 10, 0.15
IN_FLIGHT = {"stream": 8, "unary": 1, "http": 1, "avatar-stream": 1, "avatar-http": 1}
KINDS = {"front": "A front", "worker": "A worker", "device": "Device", "": "Supervisor"}


def graph_seconds(metrics_port: int) -> float:
    text = httpx.get(f"http://127.0.0.1:{metrics_port}/metrics", trust_env=False).text
    families = {each.name: each for each in text_string_to_metric_families(text)}
    return families["fieldmark_device_graph_cpu_seconds"].samples[0].value


async def main() -> bool:
    http_port, metrics_port = free_port(), free_port()
    options = [f"--workers={WORKERS}", "--device=cpu-process", "--port={port}"]
    options += [f"--http-port={http_port}", f"--metrics-port={metrics_port}"]
    generator = Generator(build_generator(), sorted(os.sched_getaffinity(0)), SECONDS)
    print_header("The largest share of one process", ["Callers send", *KINDS.values(), "Errors"])
    is_even = True
    async with started(Server("Fieldmark", [*FIELDMARK_SERVE, *options])) as running:
        kinds = {each.pid: each.cmdline()[-1] for each in running.process.children()}
        for name, in_flight in IN_FLIGHT.items():
            caller = CALLERS[name]
            port = http_port if caller.mode.startswith("/") else running.address.rpartition(":")[2]
            flags = {
                "ports": port,
                "mode": caller.mode,
                "conns": CONNECTIONS,
                "inflight": in_flight,
            }
            with tempfile.TemporaryDirectory() as folder:
                messages = message_file(Path(folder), caller)
                before, in_graphs = running.cpu_seconds_by_process(), graph_seconds(metrics_port)
                outcome = await generator.run(running, file=messages, **flags)
            await running.until_idle()
            spent = defaultdict(list)
            for pid, seconds in running.cpu_seconds_by_process().items():
                spent[kinds.get(pid, "")].append(seconds - before[pid])
            spent["device"][0] -= graph_seconds(metrics_port) - in_graphs
            shares = [max(spent[kind]) / sum(map(sum, spent.values())) for kind in KINDS]
            print_row([caller.title, *(f"{share:.1%}" for share in shares), str(outcome.errors)])
            is_even &= max(shares) <= MAX_SHARE and not outcome.errors
    return is_even


if __name__ == "__main__":
    sys.exit(not asyncio.run(main()))
