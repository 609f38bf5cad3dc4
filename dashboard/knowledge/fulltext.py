"""The database's own full-text index of passages: FTS5 on SQLite, a GIN index on PostgreSQL.

Both are given ready-made stems, so both find the same passages.
"""

from collections.abc import Sequence

from django.db import connection

_SQLITE = "SELECT rowid FROM knowledge_search WHERE knowledge_search MATCH %s LIMIT %s"
_POSTGRES = "SELECT id FROM knowledge_passage WHERE search @@ %s::tsquery LIMIT %s"


def passages_with(terms: Sequence[str], audiences: Sequence[str], limit: int) -> list[int]:
    """Ids of passages that hold all of the terms and any of the audiences.

    Terms are letters, marks and digits only, so quoting leaves no way to write an operator.
    """
    sql, quote, both, either = (
        (_POSTGRES, "'", " & ", " | ")
        if connection.vendor == "postgresql"
        else (_SQLITE, '"', " AND ", " OR ")
    )
    visible = either.join(f"{quote}{audience}{quote}" for audience in audiences)
    query = both.join([*(f"{quote}{term}{quote}" for term in terms), f"({visible})"])
    with connection.cursor() as cursor:
        cursor.execute(sql, [query, limit])
        return [passage_id for (passage_id,) in cursor.fetchall()]
