"""Drafts of `http` manifests from an OpenAPI 3 document."""

from harnessweaver.cli.openapi.operations import from_openapi, request_changes
from harnessweaver.cli.openapi.request import Access

__all__ = ["Access", "from_openapi", "request_changes"]
