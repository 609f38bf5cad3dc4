"""Forms made from a JSON Schema."""

from dashboard.pages.schemaforms.form import SchemaForm
from dashboard.pages.schemaforms.shapes import label_for

__all__ = ["SchemaForm", "label_for"]
