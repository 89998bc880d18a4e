"""Redraft: reviewed LLM text from Celery workers."""
