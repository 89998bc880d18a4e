"""What the engine adds to each model call, beside its peers. See docs/performance.md."""
