"""A test case as a file, for the page and the API alike."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header

YAML = "application/yaml"


def case_file_name(run_id: str) -> str:
    return f"{run_id}.yaml"


def case_file(run_id: str, text: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, case_file_name(run_id))}
    return HttpResponse(text, content_type=f"{YAML}; charset=utf-8", headers=headers)
