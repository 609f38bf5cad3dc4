from django.urls import path

from dashboard.gateway import story_pages
from dashboard.gateway.connect import page

urlpatterns = [
    path("connect/", page.first_gateway, name="connect"),
    path("connect/<path:app>/<str:task>/", page.connect, name="connect-gateway"),
    path("runs/gateway/", story_pages.thread_list, name="gateway-threads"),
    path("runs/gateway/<str:thread_id>/", story_pages.thread_story, name="gateway-thread"),
]
