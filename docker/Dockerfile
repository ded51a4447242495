# From the repository's root: docker build -f docker/Dockerfile -t kinemime .
FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/venv/bin:$PATH \
    XDG_CACHE_HOME=/opt/cache

FROM base AS build
ARG EXTRAS=dask,mujoco,servos
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends binutils && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY kinemime kinemime
COPY docker/install.sh docker/warm-up.sh docker/
RUN sh docker/install.sh /opt/venv "$EXTRAS" && sh docker/warm-up.sh

FROM base
# Makers' robots are fetched with git.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 1000 --create-home kinemime && install -d -o kinemime -g kinemime -m 700 /data
COPY --from=build /opt/venv /opt/venv
# The kernels lie beside the source. This is writable for new robots, and for the kernels of another kind of processor.
COPY --from=build --chown=kinemime:kinemime /opt/cache /opt/cache
COPY docker/health.py /opt/health.py
USER 1000
WORKDIR /home/kinemime
ENV KINEMIME_NAME=localhost \
    ROBOT_DESCRIPTIONS_CACHE=/opt/cache/robot_descriptions
VOLUME /data
EXPOSE 8750
HEALTHCHECK --interval=30s --timeout=10s --start-period=180s CMD ["python", "/opt/health.py"]
ENTRYPOINT ["kinemime", "serve", "--host", "0.0.0.0", "--data", "/data"]
