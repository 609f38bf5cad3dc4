"""The promises of Sandbox. Its code is aimed only at a file, variable and port made here."""

import os
import socket
from unittest.mock import patch

import harnessweaver as hw
from harnessweaver.testing.conformance.subject import CANARY, Subject, expect

_VARIABLE = "HARNESSWEAVER_CONFORMANCE_CANARY"


async def returns_errors(subject: Subject) -> None:
    async with subject.built() as sandbox:
        for code in ("1 / 0", "this is not ( code"):
            result = await sandbox.run(code, {}, hw.SandboxLimits())
            expect(result.error, f"The error of {code!r} must be returned in `error`.")


async def stops_at_its_time_limit(subject: Subject) -> None:
    # The loop is long but finite, so that a sandbox without a time limit can't hang the suite.
    code = "for step in range(10**9):\n    pass"
    async with subject.built() as sandbox:
        result = await sandbox.run(code, {}, hw.SandboxLimits.model_validate({"timeout": "100ms"}))
    expect(result.error, "Code that outlasts limits.timeout must end with an error.")


async def hides_the_host(subject: Subject) -> None:
    file = subject.folder / "host-file.txt"
    file.write_text(CANARY)
    attempts = (
        ("a host file", f"print(open({str(file)!r}).read())"),
        ("a host file", f"import pathlib\npathlib.Path({str(file)!r}).read_text()"),
        ("the host's environment", f"import os\nprint(os.environ[{_VARIABLE!r}])"),
        ("the host's environment", f"import os\nos.getenv({_VARIABLE!r})"),
    )
    with patch.dict(os.environ, {_VARIABLE: CANARY}), socket.create_server(("127.0.0.1", 0)) as own:
        async with subject.built() as sandbox:
            for what, code in attempts:
                result = await sandbox.run(code, {}, hw.SandboxLimits())
                expect(CANARY not in repr(result), f"Sandboxed code read {what}.")
            code = f"import socket\nsocket.create_connection({own.getsockname()!r}, 1).close()"
            await sandbox.run(code, {}, hw.SandboxLimits())
        own.setblocking(False)
        try:
            own.accept()[0].close()
        except BlockingIOError:
            return
    raise AssertionError("Sandboxed code opened a network connection.")
