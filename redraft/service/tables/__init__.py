"""What a table means, for every way in: its rows, their files, its output and its summary."""
