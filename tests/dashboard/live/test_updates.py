from asgiref.sync import async_to_sync
from django.utils import timezone

from dashboard.live.updates import announcement, read_update
from tests.support.people import owner
from tests.support.stored import a_request, a_run, create_waiting, voted


def test_an_inbox_reads_its_page_again_only_for_what_no_arrival_tells(store):
    actor, request = owner().actor, a_request()
    fresh = request.request.model_copy(update={"requested_at": timezone.now()})
    request = async_to_sync(create_waiting)(
        store, a_run(), request.model_copy(update={"request": fresh})
    )

    def topics(announced=()):
        update = read_update("acme", {"run_1": True}, announced)
        return update.hint_for(actor, ["inbox", "requests"])["topics"]

    [arrival] = read_update("acme", {"run_1": True}, ()).arrivals
    assert topics() == ["requests"]
    assert topics([announcement(arrival.request)]) == ["inbox", "requests"]
    async_to_sync(store.save_request)(voted(request))
    assert topics() == ["inbox", "requests"]
