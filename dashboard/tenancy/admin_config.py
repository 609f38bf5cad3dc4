from django.contrib import admin
from django.contrib.admin.apps import AdminConfig


class TenantAdminConfig(AdminConfig):
    default_site = "dashboard.tenancy.admin_site.TenantAdminSite"

    def ready(self) -> None:
        super().ready()
        # These need the models, which don't exist yet when this file is imported.
        from dashboard.core.accounts import Account
        from dashboard.tenancy.admin.installation import AccountAdmin

        # Django's page for accounts, or a project's, would span tenants and leave no audit entry.
        if admin.site.is_registered(Account):
            admin.site.unregister(Account)
        admin.site.register(Account, AccountAdmin)
