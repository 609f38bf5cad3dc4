RUNNERS: tuple[type, ...] = ()
