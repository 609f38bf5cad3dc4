"""A small app on disk, whose model asks to pay 250 and whose tool writes a ledger."""

SPEC = """\
apiVersion: harnessweaver/v1
kind: Harness
metadata: {name: pay}
models:
  provider: scripted
  rules: [{contains: refund, reply: {tool_calls: [{name: pay, arguments: {usd: 250}}]}}]
  replies: [All done.]
tools: {manifests: ["tools/*.tool.yaml"]}
policy:
  rules:
    - {id: cap, when: "args.usd > 900", effect: deny, reason: Over the cap}
    - {id: interns, when: "'intern' in principal.roles", effect: deny}
tasks:
  answer: {tools: [pay]}
  typed: {input: {type: object, required: [order]}}
"""
MANIFEST = """\
# Reviewed by finance.
apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: pay}
spec:
  handler: "till:pay"  # writes the ledger
  description: Pay money back.
  input_schema: {$ref: pay.schema.json}
  side_effect: write_external
  approval: {when: "args.usd > 100", approver_role: lead}
"""
SCHEMA = '{"type": "object", "properties": {"usd": {"type": "number"}}, "required": ["usd"]}'
TILL = """\
from pathlib import Path


def pay(usd):
    with Path(__file__).with_name("ledger").open("a") as ledger:
        ledger.write(f"{usd}\\n")
"""


def write_pay_app(folder):
    (folder / "tools").mkdir()
    (folder / "harness.yaml").write_text(SPEC)
    (folder / "tools" / "pay.tool.yaml").write_text(MANIFEST)
    (folder / "tools" / "pay.schema.json").write_text(SCHEMA)
    (folder / "till.py").write_text(TILL)
    return folder
