"""A link, as in an email, may lead to another of its reader's tenants than the current one."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar, cast

from django.db.models import Model
from django.http import HttpResponse
from django.shortcuts import render

from dashboard.tenancy.access import Actor
from dashboard.tenancy.actors import ActorRequest, actor_for_user
from harnessweaver.contract.errors import NotFound, PolicyDenied

View = TypeVar("View", bound=Callable[..., HttpResponse])


def offering_switch(
    model: type[Model], find: Callable[[Actor, str], Any]
) -> Callable[[View], View]:
    """For a view of one row, which `find` gives to those who may see it.

    To anyone who couldn't see the row in its own tenant either, it still looks missing.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def offering(request: ActorRequest, **arguments: str) -> HttpResponse:
            try:
                return view(request, **arguments)
            except NotFound:
                (row_id,) = arguments.values()
                rows = model._default_manager.filter(pk=row_id).exclude(tenant=request.actor.tenant)
                tenant = rows.values_list("tenant", flat=True).first()
                is_read = request.method != "POST"
                if is_read and tenant and (there := actor_for_user(request.user, tenant)):
                    with suppress(NotFound, PolicyDenied):
                        find(there, row_id)
                        context = {"there": there, "thing": model._meta.verbose_name}
                        return render(request, "tenancy/other_tenant.html", context)
                raise

        return cast(View, offering)

    return decorate
