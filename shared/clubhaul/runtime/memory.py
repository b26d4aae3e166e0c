"""Keep a service's memory close to what it uses."""

import asyncio
import asyncio.sslproto
import ctypes
import gc

_LIBC = ctypes.CDLL(None)
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def economize(*, streaming: bool) -> None:
    """Call it once the modules are loaded, and before the event loop starts."""
    # Modules live for ever, so collections need not walk them.
    gc.freeze()
    # Decoding one large object allocates thousands of containers, and would start several collections.
    gc.set_threshold(5000)
    # Every TLS connection holds a buffer of this size, 256 KiB by default, and every watch holds a connection.
    asyncio.sslproto.SSLProtocol.max_size = 2**15
    if mallopt := getattr(_LIBC, "mallopt", None):
        # glibc would give threads arenas of their own, whose free ends `malloc_trim` does not return.
        mallopt(_M_ARENA_MAX, 1)
        # It would also move large buffers into the heap, and what lasts gets scattered among their holes.
        # Mapping each one anew prevents that, and makes reading a catalog twice as slow.
        if not streaming:
            mallopt(_M_MMAP_THRESHOLD, 2**17)


async def return_memory(seconds: float) -> None:
    """Python rarely looks for cycles among older objects, and glibc keeps what is freed unless it is asked."""
    trim = getattr(_LIBC, "malloc_trim", None)
    while True:
        await asyncio.sleep(seconds)
        gc.collect()
        if trim:
            trim(0)
