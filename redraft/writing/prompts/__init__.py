"""What models are told. No prompt holds a limit or a bar: the dispatcher keeps those."""
