"""Templates, static files and live pages."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


def _folder(name: str) -> Path:
    """A wheel carries the folder inside the package; a checkout has it beside."""
    packaged = _PACKAGE / f"_{name}"
    return packaged if packaged.is_dir() else _PACKAGE.parent / name


TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_folder("templates")],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
# More links for the sidebar: a title for each URL name.
HARNESSWEAVER_LINKS: dict[str, str] = {}
STATIC_URL = "/static/"
STATICFILES_DIRS = [_folder("static")]

# Each web process relays changes to its own sockets, so this layer never has to be shared.
CHANNEL_LAYERS = {"live": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}
