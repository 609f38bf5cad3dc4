"""The processes (`serve` and `worker`), and the commands that look after their database."""
