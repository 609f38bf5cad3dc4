"""The project templates of `harnessweaver init`. Each folder is a whole app."""

from pathlib import Path

FOLDER = Path(__file__).parent

STARTERS = {
    "agent": "A refund desk: a model with tools, and approval above $100.",
    "chat": "A conversation with tools, a question and an approval.",
    "extraction": "Typed fields from an invoice's text, validated and repaired.",
    "gateway": "Approvals in front of an MCP server, for agents that you have already.",
    "payables": "Pays invoices, with approval in stages and running totals.",
    "rag": "A routed help desk that answers from documents, with citations.",
    "workflow": "Steps that run side by side, with a review loop.",
}
