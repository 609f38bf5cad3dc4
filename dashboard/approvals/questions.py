"""The form in which a question is answered."""

from django.http import QueryDict

from dashboard.core.pages.schemaforms import SchemaForm
from harnessweaver import ApprovalRequest


def answer_form(question: ApprovalRequest, data: QueryDict | None = None) -> SchemaForm:
    """Its fields are named after the request, so that one page can hold several."""
    return SchemaForm(
        question.answer_schema, data=data, prefix=question.approval_id, label="Your answer"
    )
