"""The installation's key for fingerprints.

It is kept in the database, so that every process has the same one, a backup holds it, and
changing the secret key makes no old record unsearchable.
"""

from dashboard.core.sql import Sql, transaction
from harnessweaver.support.masking import new_key

_KEEP = """
    INSERT INTO audit_fingerprintkey (id, secret) VALUES (1, :secret)
    ON CONFLICT (id) DO UPDATE SET secret = audit_fingerprintkey.secret
    RETURNING secret
"""


def key_in(sql: Sql) -> str:
    """The first caller makes it."""
    return str(sql.one(_KEEP, secret=new_key())[0])


def fingerprint_key() -> str:
    with transaction() as current:
        return key_in(current)
