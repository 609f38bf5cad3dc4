"""The `otel` plugin. The SDK is imported only when a spec asks to configure it."""

from harnessweaver import Plugin
from harnessweaver.providers.otel.sdk import OtelSdk

plugin = Plugin(
    namespace="otel",
    version="1.0.0",
    providers=(OtelSdk,),
    description="Exports spans and metrics to the console or an OTLP receiver.",
)
