"""The frozen vocabulary of `harnessweaver/v1`. It imports nothing else of ours."""
