"""Sends a page's form back as a browser would, hidden inputs and all."""

from html.parser import HTMLParser


class _Fields(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.values = {}
        self._open = None
        self._in_template = 0
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self._in_template += tag == "template"
        name, kind = attrs.get("name"), attrs.get("type")
        if self._in_template or "disabled" in attrs:
            return
        if tag in ("select", "textarea"):
            self._open = (tag, name)
        elif tag == "option" and "selected" in attrs:
            self._add(self._open[1], attrs["value"])
        elif tag == "input" and kind in ("checkbox", "radio"):
            if "checked" in attrs:
                self._add(name, attrs.get("value", "on"))
        elif tag == "input" and kind not in ("file", "submit"):
            self._add(name, attrs.get("value") or "")

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self._add(self._open[1], data.removeprefix("\n").replace("\n", "\r\n"))

    def handle_endtag(self, tag):
        self._in_template -= tag == "template"
        if tag in ("select", "textarea"):
            self._open = None

    def _add(self, name, value):
        if name and "__prefix__" not in name:
            self.values.setdefault(name, []).append(value)


def fields_of(page):
    return _Fields(page.text).values


def send(page, changes=None, *, to=None, **options):
    """Post the page's fields with these changes. None clears a checkbox or removes a field."""
    fields = {**fields_of(page), **(changes or {})}
    data = {name: value for name, value in fields.items() if value is not None}
    return page.client.post(to or page.request["PATH_INFO"], data, **options)
