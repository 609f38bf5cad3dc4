"""Adds `--harnessweaver-conformance` to pytest."""
