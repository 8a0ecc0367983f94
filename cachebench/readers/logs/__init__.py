"""Web server and proxy logs: their formats, cache keys and reply sizes."""
