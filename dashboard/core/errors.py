from harnessweaver.errors import HarnessError


class WrongState(HarnessError):
    """The run has moved on, or has not got there, so the action doesn't apply."""

    code = "wrong_state"
