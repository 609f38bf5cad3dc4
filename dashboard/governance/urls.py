from django.urls import URLPattern, URLResolver, path

from dashboard.governance import effective_page, pause_page, profile_pages, spend_page, totals_page
from dashboard.governance.builder import pages as builder

urlpatterns: list[URLPattern | URLResolver] = [
    path("manage/profiles/", profile_pages.index, name="profiles"),
    path("manage/profiles/<slug:name>/", profile_pages.draft, name="profile"),
    path("manage/profiles/<slug:name>/publish/", profile_pages.publish, name="profile-publish"),
    path("manage/profiles/<slug:name>/versions/", profile_pages.versions, name="profile-versions"),
    path(
        "manage/profiles/<slug:name>/roll-back/", profile_pages.roll_back, name="profile-roll-back"
    ),
    path("manage/profiles/tenant/rules/", builder.rules, name="rules"),
    path("manage/profiles/tenant/rules/new/", builder.rule, name="rule-new"),
    path("manage/profiles/tenant/rules/<slug:key>/", builder.rule, name="rule"),
    path("manage/profiles/tenant/rules/<slug:key>/remove/", builder.remove, name="rule-remove"),
    path("manage/pauses/", pause_page.pauses, name="pauses"),
    path("manage/spec/", effective_page.effective_spec, name="effective-spec"),
    path("manage/totals/", totals_page.totals, name="totals"),
    path("manage/spend/", spend_page.spend, name="spend"),
]
