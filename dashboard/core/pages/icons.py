"""The icons, each one stroked path on a grid of 24."""

from functools import cache

from django.utils.safestring import SafeString

_RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0"
_SHEET = "M14 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V8zM14 3v5h5"

ICONS = {
    "alert": "M12 3.5L2.5 20h19zM12 10v4M12 17v.01",
    "arrow-left": "M19 12H5M11 6l-6 6l6 6",
    "arrow-right": "M5 12h14M13 6l6 6l-6 6",
    "audit": _SHEET + "M9 13h6M9 17h4",
    "bell": "M6 10a6 6 0 0 1 12 0v4l2 3H4l2-3zM10 20.5h4",
    "block": _RING + "M5.7 5.7l12.6 12.6",
    "book": "M12 6c-2-1.5-5-2-9-2v14c4 0 7 .5 9 2c2-1.5 5-2 9-2V4c-4 0-7 .5-9 2v14",
    "building": "M5 21V4h10v17M15 10h4v11M3 21h18M9 8h2M9 12h2M9 16h2",
    "chat": "M4 5h16v11h-9l-4 4v-4H4z",
    "check": "M5 12.5l4.5 4.5L19 7",
    "check-circle": _RING + "M8 12.5l3 3l5-6",
    "chevron-down": "M6 9l6 6l6-6",
    "chevron-left": "M15 6l-6 6l6 6",
    "chevron-right": "M9 6l6 6l-6 6",
    "chevron-up": "M6 15l6-6l6 6",
    "chevrons": "M8 9l4-4l4 4M8 15l4 4l4-4",
    "clock": _RING + "M12 7v5l3 2",
    "coin": _RING + "M14.5 9H11a1.5 1.5 0 0 0 0 3h2a1.5 1.5 0 0 1 0 3H9.5M12 7v2M12 15v2",
    "copy": "M9 9h11v11H9zM5 15H4V4h11v1",
    "download": "M12 4v11M7 11l5 5l5-5M4 20h16",
    "edit": "M4 20l1-4.5L16.5 4L20 7.5L8.5 19zM14 6.5l3.5 3.5",
    "evals": "M9 3h6M10 3v6L4.5 19a1.4 1.4 0 0 0 1.2 2h12.6a1.4 1.4 0 0 0 1.2-2L14 9V3M7 15h10",
    "file": _SHEET,
    "filter": "M4 6h16M7 12h10M10 18h4",
    "flag": "M5 21V4h14l-3 4.5l3 4.5H5",
    "inbox": "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
    "info": _RING + "M12 11v5M12 8v.01",
    "key": "M4 15.5a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0M12 12l8-8M17 7l3 3",
    "keyboard": "M2.5 6h19v12h-19zM7 10v.01M12 10v.01M17 10v.01M8 14.5h8",
    "link": "M10 14l4-4M11 6l1-1a5 5 0 0 1 7 7l-1 1M13 18l-1 1a5 5 0 0 1-7-7l1-1",
    "lock": "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4",
    "model": "M12 3l2.3 6.7L21 12l-6.7 2.3L12 21l-2.3-6.7L3 12l6.7-2.3z",
    "offline": "M3 3l18 18M2 9a15 15 0 0 1 4-2.7M11 5a15 15 0 0 1 11 4M6 13a9 9 0 0 1 4-2.3"
    "M9.5 16.5a4 4 0 0 1 5 0M12 20v.01",
    "overview": "M4 4h6v9H4zM14 4h6v5h-6zM14 13h6v7h-6zM4 17h6v3H4z",
    "pause": "M8 5v14M16 5v14",
    "play": "M7 4.5v15L19.5 12z",
    "plus": "M12 5v14M5 12h14",
    "question": _RING + "M9.5 9.5a2.5 2.5 0 1 1 3.5 2.3c-.7.4-1 .9-1 1.7M12 17v.01",
    "retry": "M20 12a8 8 0 1 1-2.5-5.8L20 8.5M20 3.5v5h-5",
    "route": "M3 12h6l5-6h7M9 12l5 6h7M18 3l3 3l-3 3M18 15l3 3l-3 3",
    "runs": "M3 6h9M8 12h10M14 18h7",
    "search": "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L21 21",
    "settings": "M4 7h10M18 7h2M16 4.5v5M4 17h2M10 17h10M8 14.5v5",
    "shield": "M12 3l8 3v6c0 4.5-3.2 7.6-8 9c-4.8-1.4-8-4.5-8-9V6z",
    "sign-out": "M10 4H5v16h5M10 12h11M17 8l4 4l-4 4",
    "stop": "M6 6h12v12H6z",
    "theme": _RING + "M12 3v18M12 8h7.5M12 12h9M12 16h7.5",
    "tool": "M13 3L5 13.5h6L10.5 21L19 10.5h-6z",
    "user": "M8 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M4.5 21a7.5 6 0 0 1 15 0",
    "x": "M6 6l12 12M18 6L6 18",
}


@cache
def icon(name: str) -> SafeString:
    path = f'<path d="{ICONS[name]}"/>'
    return SafeString(f'<svg class="icon" viewBox="0 0 24 24" aria-hidden="true">{path}</svg>')
