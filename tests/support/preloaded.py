"""What `forking` does once, in place of each process that it starts. None of it reads a setting."""

import gc
from importlib import import_module

from redraft.schemas.base import Given, Made
from redraft.schemas.checks import plugins
from redraft.service.admission.catalog import catalog_of
from redraft.settings import Settings

MODULES = (
    "celery.apps.worker",
    "google.genai",
    "httpcore2",
    "openai.resources.chat",
    "redraft.web",
    "redraft.workers.application",
)


def build(model):
    model.model_rebuild()
    for each in model.__subclasses__():
        build(each)


for name in MODULES:
    import_module(name)
build(Given)
build(Made)
catalog_of(Settings())  # which loads the recipes, the checks and the prices
plugins.cache_clear()  # a worker may have its own
gc.freeze()
