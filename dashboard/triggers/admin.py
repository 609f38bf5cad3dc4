from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.html import format_html
from unfold.widgets import UnfoldAdminTextareaWidget, UnfoldAdminTextInputWidget

from dashboard.core.jsontext import parse_json
from dashboard.core.pages.templatetags.pages import badge, when
from dashboard.core.served import runtimes, served_task_names
from dashboard.tenancy.once import note_sent, was_sent
from dashboard.tenancy.scoped_admin import TenantScopedAdmin
from dashboard.tenancy.stale_forms import StaleAwareForm
from dashboard.triggers import services
from dashboard.triggers.cron import zone_names
from dashboard.triggers.models import MAX_SECRET, Firing, Trigger
from dashboard.triggers.views import reading_of
from harnessweaver.errors import ValidationFailed

_SCHEDULE = ("cron", "zone", "read_back", "input")
_WEBHOOK = ("scheme", "own_secret", "filter", "mapping", "per_minute")


class InputField(forms.JSONField):
    """JSON, or else plain text."""

    def to_python(self, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        try:
            return parse_json(value) if value.strip() else None
        except ValidationFailed as error:
            if value.lstrip().startswith(("{", "[")) or "\0" in value:
                raise forms.ValidationError(error.message) from None
            return value

    def prepare_value(self, value: Any) -> Any:
        return "" if value is None else super().prepare_value(value)


class TriggerForm(StaleAwareForm):
    # Not the model's field, which would put the stored secret on the page.
    own_secret = forms.CharField(
        label="The sender's secret",
        required=False,
        max_length=MAX_SECRET,
        widget=UnfoldAdminTextInputWidget({"autocomplete": "off"}),
        help_text="Give it if the sender makes its own, as Stripe does, or to replace the secret.",
    )

    class Meta:
        field_classes = {"input": InputField}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in self.fields.keys() & {"task", "app", "zone"}:
            self.fields[name].widget.attrs |= {"list": f"{name}-names", "autocomplete": "off"}
        for name in self.fields.keys() & {"input", "filter", "mapping"}:
            self.fields[name].widget = UnfoldAdminTextareaWidget({"rows": 3})

    def clean(self) -> dict[str, Any] | None:
        self.instance.secret = self.cleaned_data.get("own_secret") or self.instance.secret
        return super().clean()


@admin.register(Trigger)
class TriggerAdmin(TenantScopedAdmin):
    form = TriggerForm
    list_display = ("title", "starts", "fires", "standing", "last_firing")
    list_filter = ("kind", "paused")
    list_select_related = ("principal__tenant", "principal__user")
    search_fields = ("name", "task", "public_id")
    unaudited_fields = services.UNAUDITED
    change_form_outer_before_template = "triggers/latest.html"
    hints = {
        "name": "Optional. Its runs' pages show it.",
        "app": "Needed only where several apps have the task.",
        "principal": "Its runs act as them. Their grant of run is checked each time.",
        "paused": "A paused schedule skips its times, and a paused webhook refuses deliveries.",
        "cron": "Minute, hour, day of month, month and day of week, such as 0 9 * * MON-FRI.",
        "input": "Text, or JSON for a task with a structured input.",
        "filter": 'Optional. A CEL condition, such as body.action == "opened".',
        "mapping": "Optional. CEL that makes the input, such as body.issue.title.",
    }

    class Media:
        js = ["js/trigger-form.js"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        last = Firing.objects.filter(trigger=OuterRef("pk")).order_by("-at", "-pk")[:1]
        columns = {f"last_{name}": Subquery(last.values(name)) for name in ("outcome", "at")}
        triggers: QuerySet[Any] = super().get_queryset(request).annotate(**columns)
        return triggers

    def suggestions(self) -> dict[str, list[str]]:
        return {
            "task-names": served_task_names(),
            "app-names": sorted(runtimes()),
            "zone-names": zone_names(),
        }

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        by_kind = {"schedule": _SCHEDULE, "webhook": _WEBHOOK}
        return [
            (None, {"fields": ("kind", "name", "task", "app", "principal", "paused")}),
            *(
                (kind.capitalize(), {"fields": fields, "classes": [f"for-{kind}"]})
                for kind, fields in by_kind.items()
                if obj is None or obj.kind == kind
            ),
        ]

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["read_back", "kind"] if obj else ["read_back"]

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kw: Any) -> Any:
        if trigger := kw.get("obj"):
            context["latest"] = services.latest_of(trigger)
            context["obstacle"] = services.obstacle_to(Trigger.objects.get(pk=trigger.pk))
            context["address"] = request.build_absolute_uri(trigger.path)
        return super().render_change_form(request, context, *args, **kw)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Its firings go with it, and may be too many to list."""
        return [str(each) for each in objs], {"triggers": len(objs)}, set(), []

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> Any:
        if was_sent(request):
            said = "That trigger was made already. A webhook's secret can't be shown again."
            self.message_user(request, said, messages.WARNING)
            return redirect("admin:triggers_trigger_changelist")
        return super().add_view(request, form_url, extra_context)

    def response_add(
        self, request: HttpRequest, obj: Any, post_url_continue: Any = None
    ) -> HttpResponse:
        note_sent(request)
        if obj.is_schedule:
            return super().response_add(request, obj, post_url_continue)
        context = {"trigger": obj, "address": request.build_absolute_uri(obj.path)}
        return render(request, "triggers/new_webhook.html", context)

    @admin.display(description="That is")
    def read_back(self, trigger: Trigger) -> str:
        reading = reading_of(trigger.schedule) if trigger.cron else {}
        return format_html(
            '<div id="read-back" role="status" data-url="{}">{}</div>',
            reverse("schedule-read-back"),
            render_to_string("triggers/read_back.html", reading),
        )

    @admin.display(description="Trigger")
    def title(self, trigger: Trigger) -> str:
        return str(trigger)

    @admin.display(description="Starts")
    def starts(self, trigger: Trigger) -> str:
        return f"{trigger.task}, as {trigger.principal.label}"

    @admin.display(description="When")
    def fires(self, trigger: Trigger) -> str:
        if trigger.is_schedule:
            return trigger.schedule.in_words
        return f"On a delivery ({trigger.get_scheme_display()})"

    @admin.display(description="Status")
    def standing(self, trigger: Trigger) -> str:
        if trigger.paused:
            return badge("paused")
        return (
            badge("error", "Can't start") if services.obstacle_to(trigger) else badge("done", "On")
        )

    @admin.display(description="Latest")
    def last_firing(self, trigger: Any) -> str:
        if trigger.last_at is None:
            return "Never"
        return format_html("{} {}", badge(trigger.last_outcome), when(trigger.last_at))
