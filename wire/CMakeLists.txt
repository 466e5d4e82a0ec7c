headrace_library(wire SOURCES byte_buffer.cc codec.cc pushback.cc LINKS headrace_core headrace_proto)
