# Build from the top of the repository. BASE_IMAGE is Debian 12 or later.
ARG BASE_IMAGE=debian:bookworm-slim

FROM $BASE_IMAGE AS postgres
RUN mkdir -p /etc/postgresql-common \
    && echo 'create_main_cluster = false' >/etc/postgresql-common/createcluster.conf \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        -o Dpkg::Options::=--force-confold postgresql \
    && rm -rf /var/lib/apt/lists/* \
    && ln -s /usr/lib/postgresql/*/bin/* /usr/local/bin/ \
    && install -d -o postgres -m 700 /data
COPY deploy/postgres.sh /usr/local/bin/
USER postgres
ENV PGDATA=/data
STOPSIGNAL SIGINT
CMD ["sh", "/usr/local/bin/postgres.sh"]

FROM $BASE_IMAGE AS bugquarry
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git python3 python3-pip \
    && rm -rf /var/lib/apt/lists/*
COPY . /src
RUN cd /src \
    && sh deploy/get-uv.sh python3 /tmp/uv \
    && UV_PROJECT_ENVIRONMENT=/opt/bugquarry UV_SYSTEM_CERTS=1 /tmp/uv/bin/uv sync --quiet \
        --python python3 --no-dev --no-editable --no-cache --compile-bytecode \
    && rm -rf /tmp/uv /root/.cache uv.lock
ENV PATH=/opt/bugquarry/bin:$PATH \
    BUGQUARRY_HOME=/data \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY=false
WORKDIR /src/deploy
CMD ["sh", "worker.sh"]
