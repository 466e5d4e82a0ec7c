# Goes after compose.yaml on a machine with no GPU. The build then needs no CUDA image.
services:
  headrace:
    image: headrace:cpu
    build:
      args:
        BUILD_IMAGE: docker.io/library/ubuntu:24.04
    deploy: !reset null
