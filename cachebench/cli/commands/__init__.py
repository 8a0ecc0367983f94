"""A module for each command, named after it, with its summary as the docstring.

`configure(parser)` declares its arguments, and `main(args, registry)` returns the exit status. A command imports what
it needs inside `main`, so that `--help` stays quick.
"""
