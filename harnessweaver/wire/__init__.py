"""The dialects of model APIs, each read and written in both directions."""

__all__: list[str] = []
