from django.contrib.auth.views import LogoutView
from django.urls import URLPattern, URLResolver, path

from dashboard.tenancy import signin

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
]
