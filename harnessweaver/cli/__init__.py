"""The `harnessweaver` command."""
