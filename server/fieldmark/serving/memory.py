"""When the front process collects garbage, and gives memory back to the system."""

import asyncio
import ctypes
import gc
from itertools import count

import psutil

# Far more objects than the requests in flight have, so that they are not walked again and again.
NEW_OBJECTS_PER_COLLECTION = 50_000
CHECK_SECONDS, CHECKS_PER_TRIM = 0.1, 100
MAX_GROWTH = 64 * 2**20


async def free_memory() -> None:
    """Python collects by the count of objects, but a refused or cancelled call leaves a cycle of
    only a few, which holds its whole message. So this collects when the process has grown.
    """
    gc.freeze()  # Or each full collection would pause every caller to walk the libraries.
    gc.set_threshold(NEW_OBJECTS_PER_COLLECTION)
    trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)  # Other C libraries lack it.
    process = psutil.Process()
    settled = process.memory_info().rss
    for check in count(1):
        await asyncio.sleep(CHECK_SECONDS)
        if check % CHECKS_PER_TRIM == 0 or process.memory_info().rss > settled + MAX_GROWTH:
            gc.collect()
            await asyncio.to_thread(trim, 0)  # glibc would keep all that a burst once needed.
            settled = process.memory_info().rss
