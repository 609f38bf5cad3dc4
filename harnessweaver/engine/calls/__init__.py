"""Every other call that a run makes: models, streams, routing, context and memory."""
