from django.urls import path

from dashboard.threads.views import chat, erasing

urlpatterns = [
    path("chat/", chat.thread_list, name="threads"),
    path("chat/<str:thread_id>/", chat.conversation, name="thread"),
    path("chat/<path:app>/<str:task>/", chat.new_conversation, name="chat"),
    path("end-users/erase/", erasing.erase_end_user, name="end-user-erase"),
]
