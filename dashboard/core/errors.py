from harnessweaver.errors import HarnessError


class WrongState(HarnessError):
    """The action doesn't apply as things stand, as when a run has moved on."""

    code = "wrong_state"
