"""Runs policies x seeds x swept keys, on this machine or a cluster, and saves and resumes them."""
