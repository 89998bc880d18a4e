"""What models are told, and how their structured replies are read. Pure.

No prompt holds a limit or a bar: the dispatcher keeps those.
"""
