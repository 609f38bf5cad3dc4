"""Forms made from a JSON Schema."""

from dashboard.pages.schemaforms.form import SchemaForm

__all__ = ["SchemaForm"]
