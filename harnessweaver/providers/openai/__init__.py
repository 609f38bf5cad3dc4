"""The `openai` plugin. The SDK is imported on the first call."""

from harnessweaver import Plugin
from harnessweaver.providers.openai.adapter import OpenAIAdapter
from harnessweaver.providers.openai.azure import AzureOpenAI
from harnessweaver.providers.openai.embeddings import OpenAIEmbeddings
from harnessweaver.providers.openai.models import OpenAIChat, OpenAIResponses

plugin = Plugin(
    namespace="openai",
    version="1.0.0",
    providers=(OpenAIResponses, OpenAIChat, AzureOpenAI, OpenAIEmbeddings),
    adapters=(OpenAIAdapter,),
    description="Models and embeddings from OpenAI, Azure or a compatible server; governs clients.",
)
