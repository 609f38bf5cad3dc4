"""Tool calls: the gate, the governor's checks, side effects and transports."""
