from django.urls import path

from dashboard.triggers import views

urlpatterns = [
    path("hooks/<str:hook_id>", views.hook, name="hook"),
    path("triggers/read-back/", views.read_back, name="schedule-read-back"),
]
