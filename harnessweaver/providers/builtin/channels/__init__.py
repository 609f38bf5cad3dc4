"""Ways to tell people that a request waits for them, or that a run has ended."""

from harnessweaver.providers.builtin.channels.callback import CallbackChannel
from harnessweaver.providers.builtin.channels.console import ConsoleChannel
from harnessweaver.providers.builtin.channels.email import EmailChannel
from harnessweaver.providers.builtin.channels.memory import MemoryChannel
from harnessweaver.providers.builtin.channels.slack import SlackChannel
from harnessweaver.providers.builtin.channels.webhook import WebhookChannel

PROVIDERS: tuple[type, ...] = (
    MemoryChannel,
    CallbackChannel,
    ConsoleChannel,
    WebhookChannel,
    EmailChannel,
    SlackChannel,
)
