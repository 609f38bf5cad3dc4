"""A run's data, with no policy: its journal, timeline and meter, and how they are committed."""
