"""The pages. Each is a plain form, so answering needs neither a script nor a socket."""
