# One program, since each would carry its own copy of every kernel.
headrace_program(tests FOLDER support
  LINKS headrace_application headrace_client headrace_cpu headrace_cuda headrace_metrics_page
        GTest::gmock GTest::gtest_main)
add_dependencies(headrace-tests headrace-server)
headrace_sources(headrace-tests unit)
headrace_sources(headrace-tests service)
if(HEADRACE_CUDA)
  headrace_sources(headrace-tests unit_cuda)
endif()

if(HEADRACE_SANITIZE STREQUAL "thread")
  foreach(program headrace-server headrace-tests)
    target_sources(${program} PRIVATE sanitizers/thread_edges.cc)
    set_target_properties(${program} PROPERTIES ENABLE_EXPORTS ON)
  endforeach()
else()
  # ThreadSanitizer would see only one thread in these.
  headrace_sources(headrace-tests conformance)
endif()

if(HEADRACE_SANITIZE MATCHES "fuzzer")
  # Tracing each comparison in the kernels' loops would slow the tests and teach the fuzzers nothing.
  target_compile_options(headrace_cpu PRIVATE -fno-sanitize-coverage=trace-cmp)
  headrace_program(fuzz-expressions FOLDER fuzz/expressions LINKS headrace_cpu -fsanitize=fuzzer)
  headrace_program(fuzz-requests FOLDER fuzz/requests LINKS headrace_cpu headrace_ops -fsanitize=fuzzer)
endif()
