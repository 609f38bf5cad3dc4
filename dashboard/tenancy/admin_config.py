from django.contrib.admin.apps import AdminConfig


class TenantAdminConfig(AdminConfig):
    default_site = "dashboard.tenancy.admin_site.TenantAdminSite"
