from django.urls import include, path
from helpdesk import views

from dashboard.api.root import api

# Before the dashboard's routes are included, which closes the API to further routers.
api.add_router("helpdesk/", views.router)

urlpatterns = [
    path("ask/", views.ask, name="ask"),
    path("", include("dashboard.urls")),
]
