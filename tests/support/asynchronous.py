import asyncio
import functools
import time


def on_a_loop(test):
    """Runs an async test on a loop of its own."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(test(*args, **kwargs))

    return run


async def eventually(condition, timeout_s=30.0, explain=lambda: ""):
    """Returns the condition's first true value, and lets the loop run meanwhile."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout_s} s: {condition}\n{explain()}"
        await asyncio.sleep(0.01)
    return value
