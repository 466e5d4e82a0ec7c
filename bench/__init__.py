"""Benchmarks through a real server. bench/kernels times the kernels without one."""
