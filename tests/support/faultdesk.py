"""The chaos desk on real processes, as its clerk and approvers use it."""

from contextlib import contextmanager, suppress

import httpx2

from benchmarks.chaos_desk import World, enrol, task, write_spec
from tests.support.paydesk import start, wait_for
from tests.support.server import Site, wait_until

LEASE_SECONDS = 3


class FaultDesk:
    def __init__(self, site, world, tasks=None):
        self.site, self.world = site, world
        hurried = task({"use": "direct"}, approvals={"timeout": "3s"})
        self.spec = write_spec(world.folder, {"hurried": hurried, **(tasks or {})})
        self.keys = enrol(site)
        self.server = site.serve(self.spec)
        self.clerk = self.server.api(self.keys["clerk"])
        self.fay = self.server.api(self.keys["fay"])

    def worker(self, **env):
        return self.site.worker(self.spec, **env)

    def start(self, order, *, held_in=None):
        """The order's name begins with its task. With `held_in`, it stays inside that call."""
        if held_in:
            self.world.hold(order, held_in).touch()
        run_id = start(self.clerk, order.partition("-")[0], order)
        if held_in:
            wait_until(lambda: self.world.count(order, held_in), f"{order} to reach {held_in}")
        return run_id

    def let_go(self):
        for hold in self.world.folder.glob("hold-*"):
            hold.unlink()

    def wait_for(self, run_id, status):
        return wait_for(self.clerk, run_id, status)

    def has_ended(self, run_id):
        """False also while no server answers."""
        with suppress(httpx2.TransportError):
            return bool(self.clerk.get(f"runs/{run_id}").json().get("ended_at"))
        return False

    def answer(self, run, decision="approve", *, through=None, **more):
        path = f"approvals/{run['approval']['approval_id']}"
        return (through or self.fay).post(path, json={"decision": decision, **more})

    def calls(self, order):
        return [line.what for line in self.world.read()[order]]


@contextmanager
def fault_desk(folder, database_url=None):
    world = World(folder / "world")
    env = {"CHAOS_WORLD": str(world.folder), "HARNESSWEAVER_LEASE_SECONDS": str(LEASE_SECONDS)}
    with Site(folder / "site", database_url, **env) as site:
        yield FaultDesk(site, world)
