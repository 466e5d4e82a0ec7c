# The server, for a GPU or, where none is passed in, the CPU.
#
#   docker build -t headrace .
#   docker run --gpus all -p 127.0.0.1:50051:50051 -p 127.0.0.1:9464:9464 headrace --insecure

ARG BUILD_IMAGE=nvidia/cuda:13.0.1-devel-ubuntu24.04
ARG RUN_IMAGE=ubuntu:24.04

FROM ${BUILD_IMAGE} AS build
ARG CUDAARCHS="80-real;86-real;90"
WORKDIR /src
COPY scripts/install scripts/
RUN scripts/install build && scripts/install bundle
COPY . .
RUN cmake --preset release -DHEADRACE_TESTS=OFF \
 && cmake --build build --target headrace-server \
 && scripts/bundle build/bin/headrace-server \
 && if [ -d /usr/local/cuda ]; then \
      cp -a /usr/local/cuda/lib64/libnvrtc.so.* /usr/local/cuda/lib64/libnvrtc-builtins.so.* build/bundle/lib; \
    fi

FROM ${RUN_IMAGE}
COPY --from=build /src/build/bundle/bin /opt/headrace/bin
COPY --from=build /src/build/bundle/lib /opt/headrace/lib
ENV HEADRACE_LISTEN=0.0.0.0:50051 \
    HEADRACE_METRICS_LISTEN=0.0.0.0:9464 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 65532:65532
EXPOSE 50051 9464
ENTRYPOINT ["/opt/headrace/bin/headrace-server"]
