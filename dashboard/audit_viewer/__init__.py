"""Pages and routes over `dashboard.audit`. They check access, so they stand above `tenancy`."""
