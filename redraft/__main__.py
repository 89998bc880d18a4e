"""`python -m redraft` is the `redraft` command."""

from redraft.cli import main

main()
