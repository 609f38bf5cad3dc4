from django.urls import path

from dashboard.runs.views import actions, lists, run, tasks

urlpatterns = [
    path("tasks/", tasks.task_list, name="tasks"),
    path("tasks/<path:app>/<str:task>/", tasks.task_form, name="task"),
    path("runs/", lists.run_list, name="runs"),
    path("runs/export.csv", lists.export, name="runs-export"),
    path("runs/<str:run_id>/", run.run_page, name="run"),
    path("runs/<str:run_id>/steps/", run.steps, name="run-steps"),
    path("runs/<str:run_id>/steps/<int:first>/", run.step, name="run-step"),
    path("runs/<str:run_id>/download/", run.download, name="run-download"),
    path("runs/<str:run_id>/cancel/", actions.cancel, name="run-cancel"),
    path("runs/<str:run_id>/retry/", actions.retry, name="run-retry"),
    path("runs/<str:run_id>/release/", actions.release, name="run-release"),
    path("runs/<str:run_id>/close/", actions.close, name="run-close"),
    path("escalations/", lists.escalations, name="escalations"),
]
