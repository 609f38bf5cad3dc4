"""Which workers are alive, how long their queue is, and our use of procrastinate's tables."""
