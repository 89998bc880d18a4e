"""The Celery tasks. They are thin: the dispatcher decides, and the store commits."""
