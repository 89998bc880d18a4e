"""One class for each type of check. `registry.py` names them."""
