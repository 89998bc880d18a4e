from redraft.checks.fields import reads_json

__all__ = ["reads_json"]
