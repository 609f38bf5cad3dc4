"""Searching the whole database."""

from django.db import connection


def tables_holding(text):
    with connection.cursor() as cursor:
        found = set()
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            if text in str(cursor.fetchall()):
                found.add(table)
        return found
