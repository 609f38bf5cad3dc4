"""Put tool calls together from a stream's fragments.

Compatible servers repeat or omit indexes and ids, so neither alone says where a call begins.
"""

import json
from contextlib import suppress

from harnessweaver.contract.base import JsonObject
from harnessweaver.wire.answer import PendingCall
from harnessweaver.wire.fields import arguments_text

_STANDARD = frozenset({"id", "index", "type", "function"})


def read_call(fragment: JsonObject) -> PendingCall:
    function = fragment.get("function") or {}
    return PendingCall(
        id=str(fragment.get("id") or ""),
        name=function.get("name") or "",
        arguments=arguments_text(function.get("arguments")),
        index=fragment.get("index"),
        extras={key: value for key, value in fragment.items() if key not in _STANDARD and value},
    )


class CallAssembler:
    def __init__(self, calls: list[PendingCall]) -> None:
        self._calls = calls
        # A tool's name that came again after its call was finished. If arguments follow, it
        # begins a new call; otherwise the server was only repeating itself.
        self._announced: PendingCall | None = None

    def add(self, fragment: PendingCall) -> None:
        announced, self._announced = self._announced, None
        if announced and not fragment.name and announced.index == fragment.index:
            fragment.name, fragment.id = announced.name, fragment.id or announced.id
        call = self._call_meant(fragment)
        if call is None or _names_another(fragment, call):
            self._calls.append(fragment)
            return
        call.extras |= fragment.extras
        if call.name and _is_whole(call.arguments):
            self._add_after_the_end(fragment, call)
            return
        call.id = call.id or fragment.id
        if fragment.name != call.name:
            call.name += fragment.name
        call.arguments += fragment.arguments

    def _add_after_the_end(self, fragment: PendingCall, call: PendingCall) -> None:
        text = fragment.arguments.strip()
        if not text:
            self._announced = fragment if fragment.name else None
        elif call.arguments.strip() == "{}" and (not fragment.name or fragment.id == call.id != ""):
            call.arguments = fragment.arguments
        elif not fragment.name:
            # Stray text spoils the call, which is safer than guessing what was meant.
            call.arguments += fragment.arguments
        elif not (fragment.id == call.id != "" and text == call.arguments.strip()):
            # Some servers end by repeating the whole call, which must not be run twice. This
            # fragment differs from the call, so it is a new one.
            self._calls.append(fragment)

    def _call_meant(self, fragment: PendingCall) -> PendingCall | None:
        latest_first = self._calls[::-1]
        same_id = [call for call in latest_first if fragment.id and call.id == fragment.id]
        same_index = [call for call in latest_first if call.index == fragment.index is not None]
        if both := [call for call in same_index if call.id == fragment.id != ""]:
            return both[0]
        if same_index:
            return same_index[0]
        if fragment.index is None:
            return next(iter(same_id or latest_first), None)
        if fragment.name or (fragment.id and not same_id):
            return None
        # Only the index is new. Some servers number each fragment, rather than each call.
        call = next(iter(same_id or latest_first), None)
        return None if call and fragment.arguments and _is_whole(call.arguments) else call


def _names_another(fragment: PendingCall, call: PendingCall) -> bool:
    if not (fragment.name and call.name):
        return False
    if fragment.id and call.id and fragment.id != call.id:
        return True
    rest_of_name = call.id and not fragment.id and not call.arguments
    return fragment.name != call.name and not (rest_of_name and fragment.index is not None)


def _is_whole(arguments: str) -> bool:
    if arguments.rstrip().endswith("}"):
        with suppress(ValueError, RecursionError):
            json.loads(arguments)
            return True
    return False
