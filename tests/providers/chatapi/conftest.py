from tests.support.vendors import server, stream, vendor  # noqa: F401
