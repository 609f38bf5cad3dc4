"""Release 0.1 kept single sign-on identities in allauth's table, by their subject alone."""

import json

from django.conf import settings
from django.db.backends.base.base import BaseDatabaseWrapper

_TABLE = "socialaccount_socialaccount"


def adopt_old_identities(connection: BaseDatabaseWrapper) -> None:
    """Bind each to the issuer of its latest ID token, whichever issuer is configured now.

    A migration and the restore of a backup both call this. It is plain SQL, because allauth's
    models exist only while single sign-on is set up.
    """
    if _TABLE not in connection.introspection.table_names():
        return
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT id, user_id, uid, CAST(extra_data AS text) FROM {_TABLE}")
        for row_id, user_id, subject, received in cursor.fetchall():
            token = json.loads(received).get("id_token", {})
            if issuer := token.get("iss") or settings.OIDC_ISSUER:
                cursor.execute(
                    "INSERT INTO tenancy_identity (user_id, issuer, subject) VALUES (%s, %s, %s)",
                    [user_id, issuer, subject],
                )
                cursor.execute(f"DELETE FROM {_TABLE} WHERE id = %s", [row_id])
