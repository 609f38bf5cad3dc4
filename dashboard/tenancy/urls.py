from django.conf import settings
from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, URLResolver, include, path

from dashboard.tenancy import joining, people_pages, signin

urlpatterns: list[URLPattern | URLResolver] = [
    path("sign-in/", signin.SignIn.as_view(), name="sign-in"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("password/", signin.PasswordChange.as_view(), name="password-change"),
    path("password/reset/", signin.PasswordReset.as_view(), name="password-reset"),
    path(
        "password/reset/<uidb64>/<token>/",
        signin.PasswordResetConfirm.as_view(),
        name="password-reset-confirm",
    ),
    path("tenants/", signin.switch_tenant, name="switch-tenant"),
    path("join/<slug:secret>/", joining.join, name="join"),
    path("access/", people_pages.own_access, name="access"),
    path("manage/principals/<int:pk>/access/", people_pages.access, name="principal-access"),
    path("manage/principals/<int:pk>/invite/", people_pages.invitation, name="principal-invite"),
    path("manage/principals/<int:pk>/erase/", people_pages.erasure, name="principal-erase"),
    path("manage/keys/<int:pk>/revoke/", people_pages.revoke, name="key-revoke"),
]
if settings.SINGLE_SIGN_ON:
    urlpatterns.append(path("", include("dashboard.tenancy.oidc")))
