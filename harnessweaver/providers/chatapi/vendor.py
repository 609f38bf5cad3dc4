"""The facts in which one SDK client differs from another."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Vendor:
    package: str
    sync_client: str
    async_client: str
    base_url: str
    base_url_env: str
    # Each usual variable for a credential, in order of preference, with its client argument.
    key_envs: Mapping[str, str]
    client_options: Mapping[str, Any] = field(default_factory=dict)
    # Gives the exceptions with which a cloud's own library reports that it found no credentials.
    sign_in_errors: Callable[[], tuple[type[Exception], ...]] = tuple

    def sdk(self) -> Any:
        logging.getLogger(f"{self.package}._base_client").addFilter(_holds_no_prompt)
        return import_module(self.package)


def _holds_no_prompt(record: logging.LogRecord) -> bool:
    # At DEBUG level, Anthropic's SDK writes out each request's body.
    return not str(record.msg).startswith("Request options")
