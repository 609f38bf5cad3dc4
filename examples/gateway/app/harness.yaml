apiVersion: harnessweaver/v1
kind: Harness
metadata: {name: shop}

models:
  # It reads OPENAI_BASE_URL and OPENAI_API_KEY, and answers Chat Completions too.
  provider: openai.responses
  default: main
  aliases: {main: gpt-6-luna}

tools: {manifests: ["*.tool.yaml"]}

tasks:
  support:
    # Agents reach `pay_back` only through the MCP door, so it is approved there and not twice.
    runner: {use: django.gateway, served_tools: pass}
    tools: [refund, pay_back]
