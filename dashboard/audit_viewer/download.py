"""An export as a response, for the page and the API alike."""

from collections.abc import AsyncIterator, Iterator
from itertools import islice

from asgiref.sync import sync_to_async
from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from dashboard.audit.exports import CONTENT_TYPES, export_lines
from dashboard.audit.reading import links_of
from dashboard.audit.trail import INSTALLATION
from dashboard.audit_viewer import side_effects
from dashboard.audit_viewer.search import SearchForm, chain_for
from dashboard.tenancy.access import Actor

_LINES_PER_CHUNK = 500


def download(tenant: str, search: SearchForm, file_format: str) -> StreamingHttpResponse:
    lines = export_lines(links_of(search.checked().matching(tenant)), file_format)
    name = f"audit-{'installation' if tenant == INSTALLATION else tenant}.{file_format}"
    return _as_file(lines, name, file_format)


def download_side_effects(
    actor: Actor, search: SearchForm, file_format: str
) -> StreamingHttpResponse:
    tenant, given = chain_for(actor, None), search.checked().cleaned_data
    found = side_effects.side_effects(
        actor, q=given["q"], since=given["since"], until=given["until"]
    )
    lines = side_effects.export_lines(found, file_format)
    return _as_file(lines, f"side-effects-{tenant}.{file_format}", file_format)


def _as_file(lines: Iterator[str], name: str, file_format: str) -> StreamingHttpResponse:
    return StreamingHttpResponse(
        _chunks(lines),
        content_type=CONTENT_TYPES[file_format],
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )


async def _chunks(lines: Iterator[str]) -> AsyncIterator[str]:
    """Under ASGI, Django would read a sync iterator to its end before sending anything."""
    while chunk := await sync_to_async("".join)(islice(lines, _LINES_PER_CHUNK)):
        yield chunk
