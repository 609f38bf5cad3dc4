# Applied by `--env openai`. Reads OPENAI_API_KEY, and OPENAI_BASE_URL for another server.
# For a server that has only Chat Completions, change the provider to openai.chat.
models:
  provider: openai.responses
  aliases: {main: gpt-6-luna}
