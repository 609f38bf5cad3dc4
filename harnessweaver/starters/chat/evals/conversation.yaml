suite: conversation
task: chat
cases:
  - id: greeting
    input: Hello
    graders: [{regex: "(?i)hello|hi|help"}]
  - id: an-address-is-redacted
    input: Write to me at ann@example.com
    graders: [{guard_fired: chat-pii}, {status: completed}]
