"""A small entailment model that says how well a source supports a sentence."""

from redraft.verifier.support import Verifier, is_installed

__all__ = ["Verifier", "is_installed"]
