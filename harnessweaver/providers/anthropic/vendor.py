from harnessweaver.providers.chatapi.vendor import Vendor

ANTHROPIC = Vendor(
    package="anthropic",
    sync_client="Anthropic",
    async_client="AsyncAnthropic",
    base_url="https://api.anthropic.com",
    base_url_env="ANTHROPIC_BASE_URL",
    key_envs={"ANTHROPIC_API_KEY": "api_key", "ANTHROPIC_AUTH_TOKEN": "auth_token"},
    # The engine writes this call's span, and keeps content out of it.
    client_options={"open_telemetry": False},
)
