"""The `openai` plugin. The SDK is imported on the first call."""

from harnessweaver import Plugin
from harnessweaver.providers.openai.adapter import OpenAIAdapter
from harnessweaver.providers.openai.chat import OpenAIChat
from harnessweaver.providers.openai.embeddings import OpenAIEmbeddings

plugin = Plugin(
    namespace="openai",
    version="1.0.0",
    providers=(OpenAIChat, OpenAIEmbeddings),
    adapters=(OpenAIAdapter,),
    description="Chat and embeddings from OpenAI or a compatible server; governs OpenAI clients.",
)
