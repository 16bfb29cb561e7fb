# A broker, two hosts, and a desktop that runs the integration scenario and exits with its result:
#
#     docker compose up --build --exit-code-from desktop
#     docker compose down --volumes
#
# The broker makes its certificate and the tokens when it first starts. Each member mounts its own token alone.
#
# This file has never run on a Docker engine, and its image has never been built. The tests check it against the Compose
# schema, and run its commands, health checks, start order and stop signals as plain processes. They do not cover the base
# image, apt-get, the user, volume ownership, read-only mounts, dropped capabilities or the container network.

x-member: &member
  build:
    context: .
    dockerfile: tests/fleet/Dockerfile
  user: "1000:1000"
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-patience: &patience
  interval: 2s
  timeout: 20s
  retries: 60

x-host: &host
  <<: *member
  command: [python, -m, tests.fleet.host, /token/token, /switches]
  depends_on:
    broker: {condition: service_healthy}
  healthcheck:
    <<: *patience
    test: [CMD, stead-host, status]

services:
  broker:
    <<: *member
    command:
      [python, -m, tests.fleet.broker, "${FLEET_ADDRESS:-broker:4222}", /tokens/desktop, /tokens/alpha, /tokens/beta]
    stop_signal: SIGINT
    healthcheck:
      <<: *patience
      test: [CMD, stead, broker, status]
    volumes:
      - broker-home:/home/stead
      - alpha-token:/tokens/alpha
      - beta-token:/tokens/beta
      - desktop-token:/tokens/desktop

  alpha:
    <<: *host
    volumes:
      - alpha-home:/home/stead
      - alpha-token:/token:ro
      - switches:/switches:ro

  beta:
    <<: *host
    volumes:
      - beta-home:/home/stead
      - beta-token:/token:ro
      - switches:/switches:ro

  desktop:
    <<: *member
    command: [python, -m, tests.fleet.scenario, /token/token, /switches]
    depends_on:
      alpha: {condition: service_healthy}
      beta: {condition: service_healthy}
    volumes:
      - desktop-token:/token:ro
      - switches:/switches

volumes:
  broker-home:
  alpha-home:
  beta-home:
  alpha-token:
  beta-token:
  desktop-token:
  # A file here, named after a host, is the scenario's way to kill that host and keep it down.
  switches:
