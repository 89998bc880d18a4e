"""From what a caller sent to a run that may start, or to an error that says why not."""
