"""The Django project, and the plugin `django`."""
