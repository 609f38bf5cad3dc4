from django.urls import path

from dashboard.approvals.views.answering import approval
from dashboard.approvals.views.editing import edit
from dashboard.approvals.views.inbox import inbox
from dashboard.approvals.views.several import several

urlpatterns = [
    path("approvals/", inbox, name="inbox"),
    path("approvals/several/", several, name="approvals-several"),
    path("approvals/<str:approval_id>/", approval, name="approval"),
    path("approvals/<str:approval_id>/edit/", edit, name="approval-edit"),
]
