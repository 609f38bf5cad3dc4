"""Reads what a process serves on `--metrics-port`."""

import httpx2
from prometheus_client.parser import text_string_to_metric_families

from tests.support.server import PATIENCE


def get(process, path):
    return httpx2.get(f"{process.metrics_url}{path}", trust_env=False, timeout=PATIENCE)


def samples(process):
    families = text_string_to_metric_families(get(process, "/metrics").raise_for_status().text)
    return [sample for family in families for sample in family.samples]


def figure(process, name, **labels):
    """The sum of the matching series, or None if there is none."""
    found = [
        sample.value
        for sample in samples(process)
        if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return sum(found) if found else None
