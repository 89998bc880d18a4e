"""Can a recipe's verdicts be trusted? Its checks and critics, against texts that people judged."""

from redraft.evaluation.calibration.labelled import from_reviews, read_labelled
from redraft.evaluation.calibration.report import CalibrationReport
from redraft.evaluation.calibration.verdicts import Calibration

__all__ = ["Calibration", "CalibrationReport", "from_reviews", "read_labelled"]
