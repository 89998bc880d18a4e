from redraft.checks import Evidence, judge


def run_checks(checks, text, evidence=None):
    """A review of each check, slow ones too."""
    return judge(checks, text, evidence or Evidence(), slow="always").reviews_and_errors()
