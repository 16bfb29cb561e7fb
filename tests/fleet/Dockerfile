FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends git nats-server \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/stead
COPY pyproject.toml README.md .ci/constraints.txt ./
COPY src src
COPY messages messages
COPY actors actors
COPY hostnode hostnode
COPY desktopnode desktopnode
RUN pip install --no-cache-dir --constraint constraints.txt .

COPY tests/__init__.py tests/
COPY tests/support tests/support
COPY tests/fleet tests/fleet

# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --create-home --uid 1000 --shell /bin/bash stead \
    && install --directory --owner stead --group stead --mode 700 \
        /switches /token /tokens/alpha /tokens/beta /tokens/desktop
USER stead
