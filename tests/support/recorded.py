"""A served refund desk that records its runs, and drafts to try on them."""

from asgiref.sync import async_to_sync

from dashboard.core.served import serve_apps
from dashboard.evals.job import work_on_trials
from dashboard.governance import profiles
from harnessweaver import Message, Principal
from tests.support.desk import Desk, handled_by
from tests.support.people import TENANT


async def _refund(session, order):
    await session.tool("refund", **order)
    return await session.generate(messages=[Message.user("Say that it is paid.")])


def rule(name, when, effect):
    return {"id": name, "when": when, "effect": effect}


STRICTER = """\
policy:
  rules:
    - id: second-look
      when: args.usd > 50 && args.usd <= 100
      effect: require_approval
    - id: ceiling
      when: args.usd > 400
      effect: deny
"""


class RecordingDesk(Desk):
    """Finance approves whatever is above $100."""

    def __init__(self, store):
        tasks = handled_by(_refund, tools=["refund"])
        super().__init__("It is paid.", store=store, tasks=tasks, state={"record": True})

    def restart(self, **changed_sections):
        super().restart(**changed_sections)
        serve_apps([self.runtime])

    def pay(self, usd, *, tenant=TENANT, by="clerk", reject_for=None, **more):
        """The id of a run that has ended."""
        self.clock.advance("1m")
        order = {"usd": usd, **more}
        result = async_to_sync(self.run)(order, tenant=tenant, principal=Principal(id=by))
        if result.approvals:
            async_to_sync(self.answer)(
                result, "reject" if reject_for else "approve", reason=reject_for
            )
        return result.run_id


def write_draft(person, text, name="tenant"):
    actor = person.actor
    revision = profiles.find_profile(actor, name).revision
    return profiles.save_draft(actor, name, text, revision=revision)


def finish_trials():
    async_to_sync(work_on_trials)()
