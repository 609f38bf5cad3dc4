"""Forms made from a JSON Schema."""

from dashboard.core.pages.schemaforms.form import SchemaForm

__all__ = ["SchemaForm"]
