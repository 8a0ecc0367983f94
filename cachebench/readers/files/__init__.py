"""Opens files and folders, whatever they hold: compression, rotated logs, and changes during a run."""
