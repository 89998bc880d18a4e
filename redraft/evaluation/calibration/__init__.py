"""Can a recipe's verdicts be trusted? Its checks and critics, against texts that people judged."""
