from django.http import HttpRequest
from django.template.response import TemplateResponse
from ninja import Router, Schema

from dashboard.harness import harness_for, signed_in
from harnessweaver import RunResult

router = Router(tags=["Help desk"])


class Question(Schema):
    text: str


@signed_in
async def ask(request: HttpRequest) -> TemplateResponse:
    result = None
    if request.method == "POST":
        harness = harness_for(request)
        result = await harness.run("ask", request.POST.get("question", ""))
    # Unlike render(), this leaves the sidebar's queries to a thread.
    return TemplateResponse(request, "helpdesk/ask.html", {"result": result})


@router.post("/ask", response=RunResult)
async def ask_with_a_key(request: HttpRequest, question: Question) -> RunResult:
    return await harness_for(request).run("ask", question.text)
