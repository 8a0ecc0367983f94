"""The fast path for one cache with no radio, tasks, transfer times or plans."""
