"""Does the loop pay? One call, best-of-N and the loop, on the same tasks and the same budget."""

from redraft.evaluation.report import Report
from redraft.evaluation.runner import Evaluation
from redraft.evaluation.study import read_study

__all__ = ["Evaluation", "Report", "read_study"]
