from tests.support.two_hosts import both  # noqa: F401
