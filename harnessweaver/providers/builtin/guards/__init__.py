PROVIDERS: tuple[type, ...] = ()
