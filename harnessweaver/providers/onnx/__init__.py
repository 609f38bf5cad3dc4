"""The `onnx` plugin: local sentence embeddings."""

from harnessweaver import Plugin
from harnessweaver.providers.onnx.embedder import OnnxEmbedder

plugin = Plugin(
    namespace="onnx",
    version="1.0.0",
    providers=(OnnxEmbedder,),
    description="Sentence embeddings from an ONNX model, such as all-MiniLM-L6-v2.",
)
