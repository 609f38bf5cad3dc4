from tests.support.vendors import provider, server, stream, vendor  # noqa: F401
