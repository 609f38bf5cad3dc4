"""Retrieved content, and who may see it."""

from harnessweaver.contract.base import Frozen, JsonObject
from harnessweaver.contract.envelope import Principal


class Acl(Frozen):
    tenants: tuple[str, ...] = ()
    principals: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()

    def allows(self, tenant: str, principal: Principal) -> bool:
        if self.tenants and tenant not in self.tenants:
            return False
        if not self.principals and not self.roles:
            return True
        return principal.id in self.principals or any(map(principal.has_role, self.roles))


class ContextItem(Frozen):
    id: str
    content: str
    source: str
    score: float | None = None
    untrusted: bool = True
    acl: Acl | None = None
    metadata: JsonObject = {}
