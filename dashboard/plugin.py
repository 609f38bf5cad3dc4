"""The plugin `django`. Django is imported, and set up, only when a provider is built."""

from typing import Any

from dashboard.gateway.runner import GatewayRunner
from dashboard.knowledge.providers import DatabaseMemory, Documents
from harnessweaver import ApprovalRequest, Envelope, Plugin, provider
from harnessweaver.providers.builtin.channels.recipients import Recipients
from harnessweaver.providers.builtin.channels.wording import LinkingConfig


def _set_up_django() -> None:
    from dashboard.bootstrap import set_up_django

    set_up_django()


@provider(port="StateStore", name="store", latency_class="medium")
class Store:
    """Builds a DjangoStore, whose module can't be imported until Django is set up."""

    def __new__(cls) -> Any:
        _set_up_django()
        from dashboard.store.store import DjangoStore

        return DjangoStore()


@provider(port="ApprovalChannel", name="approvals", latency_class="fast")
class Approvals:
    """The dashboard's inbox.

    The commit that saves a request also announces it, and every web process relays that into
    its Channels groups. So a crash can't part the two, and nothing is left to send here.
    """

    async def notify(self, request: ApprovalRequest, env: Envelope) -> None:
        return None


class EmailConfig(LinkingConfig):
    """The mail server is the dashboard's own."""


@provider(port="ApprovalChannel", name="email", config=EmailConfig, latency_class="slow")
class Email:
    """Mails a link to each of the tenant's principals who may answer."""

    def __init__(self, config: EmailConfig) -> None:
        _set_up_django()
        self._config = config
        self._recipients = Recipients()

    async def notify(self, request: ApprovalRequest, env: Envelope) -> None:
        from dashboard.approvals.mail import mail_approvers

        await mail_approvers(request, env, self._config, self._recipients)


plugin = Plugin(
    namespace="django",
    version="0.1.0",
    providers=(Store, Approvals, Email, DatabaseMemory, Documents),
    runners=(GatewayRunner,),
    description="Keeps runs in the dashboard's database, and brings requests to its inbox.",
)
