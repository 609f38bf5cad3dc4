# Applied by `--env openai`. Reads OPENAI_API_KEY, and OPENAI_BASE_URL for a compatible server.
models:
  provider: openai.chat
  aliases: {main: gpt-5-mini}
