from tests.support.process_host import host, work

__all__ = ["host", "work"]
