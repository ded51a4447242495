# docs/service.md says how to start it, and what the other files here add.
name: kinemime

x-common: &common
  image: kinemime
  pull_policy: never
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kinemime:
    <<: *common
    hostname: kinemime # a certificate is made anew when this changes
    stop_grace_period: 45s # for a real robot to come to rest
    ports: ["127.0.0.1:8750:8750"]
    networks: [default, cluster]
    volumes: ["data:/data"]
    environment:
      KINEMIME_TLS: "false" # only this machine can connect
      KINEMIME_SCHEDULER: ${KINEMIME_SCHEDULER:-}

  scheduler:
    <<: *common
    profiles: [dask]
    entrypoint: [dask, scheduler, --no-dashboard]
    networks: [cluster]
    healthcheck: { disable: true }

  worker:
    <<: *common
    profiles: [dask]
    entrypoint: [dask, worker, "tcp://scheduler:8786", --nthreads, "1", --no-dashboard]
    depends_on: [scheduler]
    networks: [cluster]
    volumes: ["data:/data"]
    healthcheck: { disable: true }
    cpu_shares: 2 # live streams come first
    deploy: { replicas: 2 }

networks:
  # Whoever reaches a Dask scheduler can run any code on its workers.
  cluster: { internal: true }

volumes:
  data:
