"""Empties the tests' database between two tests."""

from functools import cache

from django.db import connection, connections, transaction

# Only `migrate` fills these. Django's own flush empties them and fills them again, which takes
# longer than most tests do.
_PREFILLED = {"auth_permission", "django_content_type"}


def empty_tables():
    # On tables this small, PostgreSQL's DELETE is much quicker than its TRUNCATE. Foreign keys are
    # checked at the commit, so the order doesn't matter.
    with transaction.atomic(), connection.cursor() as cursor:
        for table in _tables():
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(table)}")
    # So that no test inherits a setting or a lock of this connection.
    connections.close_all()


@cache
def _tables():
    tables = connection.introspection.django_table_names(only_existing=True, include_views=False)
    return sorted(set(tables) - _PREFILLED)
