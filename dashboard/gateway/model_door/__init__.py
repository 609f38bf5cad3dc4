"""The door `v1/`: the vendors' model APIs, forwarded to the app's provider."""
