FROM python:3.11-slim AS build
# `all` adds the local model.
ARG EXTRAS=server,mcp,otel
WORKDIR /source
COPY . .
RUN python -m venv /opt/redraft \
    && /opt/redraft/bin/pip install --no-cache-dir -c constraints.txt ".[${EXTRAS}]"

FROM python:3.11-slim
# The local model needs libgomp.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
# The cache folder is made here so that a volume mounted on it belongs to this user.
RUN useradd --create-home --uid 10001 redraft \
    && install --directory --owner redraft /home/redraft/.cache
COPY --from=build /opt/redraft /opt/redraft
ENV PATH=/opt/redraft/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/redraft
CMD ["redraft", "worker"]
