"""The network built from recorded mobility traces, called tracks. `readers.tracks` reads their files."""
