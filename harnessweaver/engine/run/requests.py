"""A run's requests, and which of them this pass waits for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from harnessweaver.contract.approvals import ApprovalRequest, RequestKind
from harnessweaver.contract.errors import RunSuspended
from harnessweaver.contract.requests import RequestStatus, StoredRequest


class Requests:
    def __init__(self, stored: Iterable[StoredRequest]) -> None:
        self._all = list(stored)
        self._by_place: defaultdict[str, list[StoredRequest]] = defaultdict(list)
        for each in self._all:
            self._by_place[each.place].append(each)
        # Opened in this pass. They are stored with the commit in which the run starts to wait.
        self.new: list[StoredRequest] = []
        # What the pass waits for, by id, its children's requests included.
        self.awaited: dict[str, ApprovalRequest] = {}

    def __iter__(self) -> Iterator[StoredRequest]:
        return iter(self._all)

    def of(self, place: str, kind: RequestKind) -> list[StoredRequest]:
        """One call's requests, oldest first. One withdrawn when the run failed is asked anew."""
        return [
            stored
            for stored in self._by_place.get(place, ())
            if stored.request.kind == kind and stored.status != RequestStatus.WITHDRAWN
        ]

    def open(self) -> list[ApprovalRequest]:
        return [stored.request for stored in self._all if stored.is_open]

    def add(self, stored: StoredRequest) -> None:
        self._all.append(stored)
        self._by_place[stored.place].append(stored)
        self.new.append(stored)

    def replace(self, revised: StoredRequest) -> None:
        """The caller sees to it that the store gets the revision too."""
        for listed in (self._all, self._by_place[revised.place]):
            ids = [each.request.approval_id for each in listed]
            listed[ids.index(revised.request.approval_id)] = revised

    def wait_for(self, requests: Sequence[ApprovalRequest]) -> RunSuspended:
        """Returns the exception to raise."""
        self.awaited.update((request.approval_id, request) for request in requests)
        first = requests[0]
        return RunSuspended(first.reason, code="approval_required", approval_id=first.approval_id)
