from django.urls import path

from dashboard.gateway import story_pages

urlpatterns = [
    path("runs/gateway/", story_pages.thread_list, name="gateway-threads"),
    path("runs/gateway/<str:thread_id>/", story_pages.thread_story, name="gateway-thread"),
]
