# The gateway and every pool without a GPU. From the repository's root:
#   docker build -f deploy/images/cpu.Dockerfile -t qassay-cpu:0.1.0 .
ARG PYTHON=python:3.11-slim-bookworm

FROM $PYTHON AS build
RUN pip install --no-cache-dir uv==0.13.15
ENV PATH=/opt/qassay/venv/bin:$PATH VIRTUAL_ENV=/opt/qassay/venv UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv venv --no-managed-python "$VIRTUAL_ENV" \
    && uv export --quiet --frozen --no-dev --no-emit-project \
        --extra workflows --extra cirq --extra pennylane --output-file /tmp/requirements.txt \
    && uv pip install --require-hashes --no-deps --compile-bytecode -r /tmp/requirements.txt
COPY . .
RUN uv pip install --no-deps --compile-bytecode .
COPY --chmod=755 deploy/images/start deploy/images/cpu-levels deploy/images/compile-kernels /opt/qassay/
RUN /opt/qassay/compile-kernels /opt/qassay/kernels

FROM $PYTHON
# tini collects the workers of a zygote that died, and passes on a SIGTERM that comes early.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libseccomp2 tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 65532 --no-create-home --home-dir /tmp qassay \
    && install -d -o qassay /var/cache/numba
COPY --from=build /opt/qassay /opt/qassay
ENV PATH=/opt/qassay/venv/bin:/usr/local/bin:/usr/bin:/bin
ENV HOME=/tmp LANG=C.UTF-8 NUMBA_CACHE_DIR=/var/cache/numba
WORKDIR /
USER 65532:65532
EXPOSE 9742 9770
ENTRYPOINT ["tini", "--", "/opt/qassay/start"]
CMD ["serve", "--host", "0.0.0.0"]
