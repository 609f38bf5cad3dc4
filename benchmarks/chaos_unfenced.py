"""`harnessweaver`, with the fence patched out of its SQL, to show that the chaos run notices."""

from types import ModuleType

from dashboard.bootstrap import set_up_django
from harnessweaver.cli.main import main


def _remove(module: ModuleType, statement: str, condition: str) -> None:
    sql = getattr(module, statement)
    if condition not in sql:
        raise SystemExit(f"{module.__name__}.{statement} has changed: update {__file__}.")
    setattr(module, statement, sql.replace(condition, "TRUE"))


if __name__ == "__main__":
    set_up_django()
    from dashboard.store import commits, leases

    _remove(commits, "_FENCED", "fence = :fence AND lease_until IS NOT NULL")
    _remove(leases, "_RENEW", "fence = :fence AND lease_until IS NOT NULL")
    main()
