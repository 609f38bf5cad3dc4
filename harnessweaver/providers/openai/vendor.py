from harnessweaver.providers.chatapi.vendor import Vendor

OPENAI = Vendor(
    package="openai",
    sync_client="OpenAI",
    async_client="AsyncOpenAI",
    base_url="https://api.openai.com/v1",
    base_url_env="OPENAI_BASE_URL",
    key_envs={"OPENAI_API_KEY": "api_key"},
)
