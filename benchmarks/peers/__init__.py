"""One scripted agent, written for HarnessWeaver and for each runtime that it is compared with.

`benchmarks.contestant` measures one of them, and `benchmarks.compare` all of them in turn.
"""
