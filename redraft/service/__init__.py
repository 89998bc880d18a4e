"""What callers can do to runs. The client and the entry tasks are both thin layers over it."""
