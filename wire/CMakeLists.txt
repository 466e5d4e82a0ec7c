headrace_library(wire
  SOURCES byte_buffer.cc codec.cc polling.cc pushback.cc
  LINKS headrace_core headrace_proto)
