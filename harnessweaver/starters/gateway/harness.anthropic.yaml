# Applied by `--env anthropic`. Reads ANTHROPIC_API_KEY, and ANTHROPIC_BASE_URL if it is set.
models:
  provider: anthropic.messages
  aliases: {main: claude-haiku-4-5}
