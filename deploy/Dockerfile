# From the repository's root:  docker build -f deploy/Dockerfile -t trimtab .

# Any image with glibc, certificate authorities, and Python 3.11 or later with venv.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /source
ENV PATH=/opt/tools/bin:$PATH UV_NO_CACHE=1 UV_PYTHON_DOWNLOADS=never
COPY requirements/uv.txt requirements/
RUN python3 -m venv --without-pip /opt/trimtab \
 && python3 -m venv /opt/tools \
 && pip install --no-cache-dir --require-hashes -r requirements/uv.txt
ENV UV_PYTHON=/opt/trimtab/bin/python

# The clouds' SDKs, with spaces between. Prometheus's sigv4 needs aws too.
ARG EXTRAS="aws azure gce"
COPY pyproject.toml ./
COPY requirements/lock.txt requirements/
# The lock also holds the tools for development, so the first command picks from it what the program needs,
# and the second takes their hashes from it. Only the sandbox uses py-rattler.
RUN uv pip compile pyproject.toml $(for extra in $EXTRAS; do echo --extra "$extra"; done) \
      --constraints requirements/lock.txt --only-binary :all: --no-emit-package py-rattler --quiet -o runtime.txt \
 && uv pip install -r runtime.txt --constraints requirements/lock.txt --require-hashes --only-binary :all: --no-deps

COPY . .
RUN uv build --wheel --build-constraints requirements/lock.txt --require-hashes \
 && uv pip install --no-deps dist/*.whl \
 && python3 -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/trimtab/lib

FROM ${BASE_IMAGE}
# Python's own images ship the standard library without bytecode, and a read-only root cannot keep any.
RUN python3 -m compileall -q -j 0 -x '/(site-packages|tests?|idlelib|lib2to3|tkinter|turtledemo)/' \
      "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=build /opt/trimtab /opt/trimtab
ENV PATH=/opt/trimtab/bin:$PATH
LABEL org.opencontainers.image.title=trimtab \
      org.opencontainers.image.description="A Prometheus-driven autoscaler for Kubernetes" \
      org.opencontainers.image.licenses=Apache-2.0
# A number, since the kubelet cannot check runAsNonRoot against a name.
USER 65532:65532
EXPOSE 6443 8080
ENTRYPOINT ["trimtab"]
