# The GPU pools, on top of the CPU image. They are two images, since each has its own CUDA and a
# pool that wakes must first pull it. Building needs no card. From the repository's root:
#   docker build -f deploy/images/gpu.Dockerfile --target trainability -t qassay-trainability-gpu:0.1.0 .
#   docker build -f deploy/images/gpu.Dockerfile --target runner -t qassay-runner-gpu:0.1.0 .
ARG BASE=qassay-cpu:0.1.0

FROM $BASE AS uv
USER 0
RUN /usr/local/bin/pip install --no-cache-dir --target /uv uv==0.13.15

FROM $BASE AS gpu
# CUDA's libraries come in wheels. The node mounts the driver's, on some clouds in this folder.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
ENV QASSAY_GPU_CACHE_DIR=/opt/qassay/gpu-kernels
USER 0

FROM gpu AS trainability
ARG VIRTUAL_ENV=/opt/qassay/venv UV_NO_CACHE=1
# Compute capabilities. The root is read-only, so a card of any other is refused.
ARG ARCHITECTURES="80 86 89 90 100 120"
RUN --mount=from=uv,source=/uv/bin/uv,target=/usr/local/bin/uv --mount=target=/source \
    --mount=type=tmpfs,target=/tmp \
    uv export --quiet --project /source --frozen --no-dev --no-emit-project --extra gpu \
        --output-file /tmp/requirements.txt \
    && uv pip install --require-hashes --no-deps --compile-bytecode -r /tmp/requirements.txt \
    && python -m qassay_engine.gpu $ARCHITECTURES
USER 65532:65532
CMD ["serve", "trainability", "--host", "0.0.0.0"]

FROM gpu AS runner
ARG VIRTUAL_ENV=/opt/qassay/venv UV_NO_CACHE=1
RUN --mount=from=uv,source=/uv/bin/uv,target=/usr/local/bin/uv --mount=target=/source \
    --mount=type=tmpfs,target=/tmp \
    uv pip uninstall qiskit-aer \
    && uv pip install --require-hashes --no-deps --compile-bytecode \
        -r /source/deploy/images/aer-gpu.txt \
    && python -c "import qiskit_aer"
USER 65532:65532
CMD ["serve", "runner", "--host", "0.0.0.0"]
