# Any image of Debian 12 or later, or of Ubuntu 24.04 or later.
ARG BASE_IMAGE=debian:12.11-slim

FROM ${BASE_IMAGE} AS system
# Git sources need git and ssh, and ssh needs its user to have a name.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates git openssh-client python3 \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp clubhaul

FROM system AS dependencies
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt PIP_CERT=/etc/ssl/certs/ca-certificates.crt UV_NO_CACHE=1
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends python3-venv
WORKDIR /src
COPY requirements.lock .
RUN python3 -m venv /opt/tools \
    && /opt/tools/bin/pip install --no-cache-dir $(grep -oE '^(uv|py-rattler)==[^ ]+' requirements.lock)
# Helm renders the bundles that are charts, and cosign checks the signatures that a SourcePolicy asks for.
RUN /opt/tools/bin/python -c "import asyncio, rattler; \
records = asyncio.run(rattler.solve(['conda-forge'], ['kubernetes-helm=4', 'cosign=3'], \
virtual_packages=rattler.VirtualPackage.detect())); \
asyncio.run(rattler.install(records, target_prefix='/opt/programs', show_progress=False))"
COPY pyproject.toml .
# The image leaves out the local stack (see .dockerignore), and never fetches a program.
RUN python3 -m venv --without-pip /opt/clubhaul \
    && /opt/tools/bin/uv pip install --python /opt/clubhaul --compile-bytecode -c requirements.lock -r pyproject.toml \
    && /opt/tools/bin/uv pip uninstall --python /opt/clubhaul psutil py-rattler

FROM dependencies AS build
COPY README.md .
COPY shared shared
COPY services services
RUN /opt/tools/bin/uv pip install --python /opt/clubhaul --prefix /built --compile-bytecode --no-deps .

FROM system
COPY --from=dependencies /opt/programs/bin/helm /opt/programs/bin/cosign /usr/local/bin/
COPY --from=dependencies /opt/clubhaul /opt/clubhaul
COPY --from=build /built /opt/clubhaul
ENV PATH=/opt/clubhaul/bin:/usr/local/bin:/usr/bin:/bin HOME=/tmp
USER 10001:10001
ENTRYPOINT ["clubhaul"]
CMD ["serve", "all"]
