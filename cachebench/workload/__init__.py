"""The workload: requests that are generated or read from a file, then sorted, numbered and completed."""
