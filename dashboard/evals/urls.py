from django.urls import path

from dashboard.evals.views import replay, samples, whatif

urlpatterns = [
    path("evals/", samples.evals, name="evals"),
    path("evals/samples/", samples.samples, name="eval-samples"),
    path("runs/<str:run_id>/replay/", replay.replay, name="run-replay"),
    path("runs/<str:run_id>/test-case/", replay.download_case, name="run-test-case"),
    path("manage/profiles/<slug:name>/what-if/", whatif.what_if, name="what-if"),
    path("manage/profiles/<slug:name>/what-if/stop/", whatif.stop, name="what-if-stop"),
    path(
        "manage/profiles/<slug:name>/what-if/runs/<str:run_id>/",
        whatif.tried_run,
        name="what-if-run",
    ),
]
