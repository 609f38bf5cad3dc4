"""Built-in guards outside a harness."""

import harnessweaver as hw
from harnessweaver.kit import run_blocking
from harnessweaver.plugins.decorators import definition_of
from harnessweaver.providers.builtin.guards import PROVIDERS

ENV = hw.Envelope.new()

# Put together here, so that scanners of source code don't take them for real ones.
AWS_KEY = "AKIA" + "IOSFODNN7EXAMPLE"
OPENAI_KEY = "sk-" + "proj-Ab3dEf6hIj9kLm2nOp5qRs8t"
PRIVATE_KEY = "\n".join(
    ["-----BEGIN RSA " + "PRIVATE KEY-----", *["MIIEow" * 10] * 5, "-----END RSA PRIVATE KEY-----"]
)


def guard(name, **settings):
    definition = next(found for found in map(definition_of, PROVIDERS) if found.name == name)
    return definition.build(definition.config(**settings))


def checked(provider, text):
    return run_blocking(provider.check(text, ENV))


def redacted(provider, text):
    content = checked(provider, text).content
    return text if content is None else content
