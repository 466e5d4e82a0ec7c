# The server, for a GPU or, where none is passed in, the CPU. See docs/deployment.md.
#
#   docker build -t headrace .
#   docker run --gpus all --read-only -p 127.0.0.1:50051:50051 -e HEADRACE_INSECURE=true headrace

# Debian 12 or Ubuntu 24.04, both the same. Without nvcc in BUILD_IMAGE only the CPU is served.
ARG BUILD_IMAGE=docker.io/nvidia/cuda:13.0.1-devel-ubuntu24.04
ARG RUN_IMAGE=docker.io/library/ubuntu:24.04

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY scripts/install scripts/
RUN scripts/install build && scripts/install bundle
COPY . .
ARG CUDAARCHS="80-real;86-real;90"
RUN cmake --preset release -DHEADRACE_TESTS=OFF \
 && cmake --build build --target headrace-server headrace-load \
 && scripts/bundle build/bin/headrace-server build/bin/headrace-load \
 && if [ -d /usr/local/cuda ]; then \
      cp -a /usr/local/cuda/lib64/libnvrtc.so.* /usr/local/cuda/lib64/libnvrtc-builtins.so.* build/bundle/lib; \
    fi

FROM ${RUN_IMAGE}
COPY --from=build /src/build/bundle /opt/headrace
# The driver's cache of compiled PTX would be the only thing written to disk.
ENV PATH=/opt/headrace/bin:/usr/bin:/bin \
    HEADRACE_LISTEN=0.0.0.0:50051 \
    HEADRACE_METRICS_LISTEN=0.0.0.0:9464 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    CUDA_CACHE_DISABLE=1
USER 65532:65532
EXPOSE 50051 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["headrace-server", "--probe"]
ENTRYPOINT ["headrace-server"]
