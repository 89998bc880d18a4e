"""The `validator` check: the operator's own service decides."""

from redraft.checks.base import CannotRun, CheckType, Unmet
from redraft.schemas.checks import ValidatorCheck


class Validator(ValidatorCheck, CheckType):
    slow = True
    feeds_a_program = True

    def describe(self) -> str:
        return "A program will test your response, so put no words of your own around it."

    def run(self, text: str) -> Unmet | None:
        if self._evidence.validate is None:
            raise CannotRun(f"the validator {self.name} is not configured here", lasting=True)
        passed, feedback = self._evidence.validate(self.name, text)
        return None if passed else Unmet(feedback or f"the validator {self.name} turned it down")
