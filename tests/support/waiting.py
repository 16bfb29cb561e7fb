import time

import psutil


def until(condition, timeout_s=30.0, pause_s=0.005):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        code = condition.__code__ if hasattr(condition, "__code__") else None
        assert time.monotonic() < deadline, f"still false after {timeout_s} s: {code or condition}"
        time.sleep(pause_s)
    return value


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
