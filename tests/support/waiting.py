import time


def eventually(probe, seconds=90, describe=lambda: ""):
    """Poll until `probe` returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s: {describe()}"
        time.sleep(0.1)
    return found
