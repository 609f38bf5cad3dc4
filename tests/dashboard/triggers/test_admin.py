from dashboard.triggers.models import Trigger
from tests.support.people import outsider, owner, teammate

LIST = "/admin/triggers/trigger/"


def fields(**changed):
    schedule = {"cron": "0 9 * * *", "zone": "UTC", "input": "Hi"}
    hidden = {"scheme": "standard", "per_minute": 300}
    start = {"kind": "schedule", "task": "chat", "principal": teammate().row.pk}
    return start | schedule | hidden | changed


def test_a_form_names_each_mistake_at_its_field(shop):
    client = owner().client()
    mistakes = {"cron": "daily", "zone": "Mars", "task": "x", "input": "{"}
    for name, value in (mistakes | {"principal": outsider().row.pk}).items():
        refused = client.post(f"{LIST}add/", fields(**{name: value}))
        assert name in refused.context["adminform"].form.errors
    assert not Trigger.objects.exists()


def test_a_schedule_is_changed_paused_and_deleted(shop):
    client = owner().client()
    client.post(f"{LIST}add/", fields())
    page = f"{LIST}{Trigger.objects.get().pk}/"
    assert "At 09:00 every day, UTC time" in client.get(f"{page}change/").text
    client.post(f"{page}change/", fields(cron="0 17 * * *"))
    assert Trigger.objects.get().next_at.hour == 17
    client.post(f"{page}change/", fields(paused="on"))
    assert Trigger.objects.get().next_at is None
    client.post(f"{page}delete/", {"post": "yes"})
    assert not Trigger.objects.exists()


def test_a_webhook_keeps_its_secret_unless_another_is_given(shop):
    client, hook = owner().client(), fields(kind="webhook", scheme="stripe")
    client.post(f"{LIST}add/", hook | {"own_secret": "theirs"})
    page = f"{LIST}{Trigger.objects.get().pk}/change/"
    client.post(page, hook | {"name": "Stripe"})
    assert Trigger.objects.values_list("name", "secret").get() == ("Stripe", "theirs")
    client.post(page, hook | {"own_secret": "newer"})
    assert Trigger.objects.get().secret == "newer"
