"""The dashboard's names that the manual gives out keep working, wherever its code moves."""

import pkgutil

import pytest

from dashboard.tenancy.erasure import erase, person_erased
from dashboard.tenancy.models import Principal
from tests.support.people import TENANT, owner, teammate

# Add to these, but never remove one.
DOCUMENTED = (
    "dashboard.api.root:api",
    "dashboard.harness:harness_for",
    "dashboard.harness:serving",
    "dashboard.harness:signed_in",
    "dashboard.knowledge.models:Document",
    "dashboard.settings:INSTALLED_APPS",
    "dashboard.tenancy.access:why_allowed",
    "dashboard.tenancy.erasure:person_erased",
    "dashboard.tenancy.scoped_admin:TenantScopedAdmin",
    "dashboard.urls:urlpatterns",
)


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_documented_name_can_be_imported(name):
    assert pkgutil.resolve_name(name)


def test_a_project_hears_of_an_erasure_inside_its_transaction(store):
    theo, heard = teammate(), []

    def fail(sender, signal, **told):
        heard.append(told)
        raise OSError("The project's own tables are locked.")

    person_erased.connect(fail)
    try:
        with pytest.raises(OSError, match="locked"):
            erase(owner().actor, theo.row.pk)
    finally:
        person_erased.disconnect(fail)

    assert heard == [{"tenant": TENANT, "name": "theo", "alias": f"erased:{theo.row.pk}"}]
    assert Principal.objects.get(pk=theo.row.pk).name == "theo"
