"""The gateway: doors under /gateway/APP/TASK/, through which any client's calls become runs."""
