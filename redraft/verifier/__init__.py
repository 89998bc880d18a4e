"""A small entailment model that says how well a source supports a sentence."""
