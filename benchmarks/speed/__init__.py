"""What the engine adds to each model call, beside its peers. See docs/measurements.md."""
