from datetime import UTC, datetime, timedelta
from typing import Any

from asgiref.sync import async_to_sync
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db.models.functions import Now
from django.utils import timezone

from dashboard.core.schema import prepare_database
from dashboard.governance.spend import prune_ledger
from dashboard.jobs.health import SILENCE
from dashboard.jobs.models import Heartbeat
from dashboard.jobs.procrastinate_internals import delete_jobs_of_finished_runs
from dashboard.knowledge.models import MemoryEntry
from dashboard.runs.models import RateReservation, Run
from dashboard.runs.retention import expired_runs, prune_runs
from dashboard.server.maintenance import delete_stale_chunks
from dashboard.tenancy.models import Tenant


class Command(BaseCommand):
    help = "Delete finished runs that are past their tenant's retention."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--tenant", help="Only this tenant.")
        parser.add_argument(
            "--days", type=int, metavar="N", help="With --tenant: keep N days, whatever is set."
        )
        parser.add_argument("--dry-run", action="store_true", help="Only count.")

    def handle(self, *args: Any, **options: Any) -> None:
        prepare_database()
        retention = _retention(options["tenant"], options["days"])
        if not retention:
            self.stdout.write("No retention is set, so every run is kept. Set it in the admin.")
        for tenant, days in retention.items():
            before = _days_ago(days)
            if options["dry_run"]:
                verb, count = "would delete", expired_runs(tenant, before).count()
            else:
                verb, count = "deleted", prune_runs(tenant, before)
            runs = "1 run" if count == 1 else f"{count:,} runs"
            self.stdout.write(
                f"{tenant}: {verb} {runs} that ended before {before:%Y-%m-%d %H:%M %Z}."
            )
        if not options["dry_run"]:
            _prune_leftovers()
            # A server does this every second, but an installation that only runs scripts has none.
            while async_to_sync(delete_stale_chunks)():
                pass
            call_command("clearsessions")


def _retention(only: str | None, days: int | None) -> dict[str, int]:
    tenants = Tenant.objects.all() if only is None else Tenant.objects.filter(slug=only)
    if only is not None and not tenants.exists() and not Run.objects.filter(tenant=only).exists():
        raise CommandError(f"There is no tenant {only}.")
    if days is None:
        return {tenant.slug: tenant.retention_days for tenant in tenants if tenant.retention_days}
    if only is None or days < 0:
        raise CommandError("--days takes a number from 0 up, and needs --tenant.")
    return {only: days}


def _days_ago(days: int) -> datetime:
    try:
        return timezone.now() - timedelta(days=days)
    except OverflowError:
        return datetime.min.replace(tzinfo=UTC)


def _prune_leftovers() -> None:
    """Rows that belong to no run and that nothing will read again."""
    RateReservation.objects.filter(expires_at__lt=Now()).delete()
    MemoryEntry.objects.filter(expires_at__lte=Now()).delete()
    prune_ledger(timezone.now())
    Heartbeat.objects.filter(seen_at__lt=Now() - SILENCE).delete()
    delete_jobs_of_finished_runs()
