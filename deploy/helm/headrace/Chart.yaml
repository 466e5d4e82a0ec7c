apiVersion: v2
name: headrace
description: A gRPC service that runs im2col, gather-transform and Gauss-Seidel solves on GPUs
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0" # For gRPC probes.
