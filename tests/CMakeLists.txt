headrace_library(test_support FOLDER support LINKS headrace_cpu headrace_cuda GTest::gmock)

headrace_program(test-unit FOLDER unit
  LINKS headrace_application headrace_test_support GTest::gtest_main)
if(HEADRACE_CUDA)
  headrace_sources(headrace-test-unit unit_cuda)
endif()

headrace_program(test-conformance FOLDER conformance LINKS headrace_test_support GTest::gtest_main)

headrace_program(test-service FOLDER service
  LINKS headrace_application headrace_client headrace_metrics_page headrace_test_support GTest::gtest_main)
add_dependencies(headrace-test-service headrace-server)

if(HEADRACE_SANITIZE STREQUAL "thread")
  foreach(program headrace-server headrace-test-service headrace-test-unit)
    target_sources(${program} PRIVATE sanitizers/thread_edges.cc)
    set_target_properties(${program} PROPERTIES ENABLE_EXPORTS ON)
  endforeach()
endif()

if(HEADRACE_SANITIZE MATCHES "fuzzer")
  # Tracing each comparison in the kernels' loops would slow the tests and teach the fuzzers nothing.
  target_compile_options(headrace_cpu PRIVATE -fno-sanitize-coverage=trace-cmp)
  headrace_program(fuzz-expressions FOLDER fuzz/expressions LINKS headrace_cpu -fsanitize=fuzzer)
  headrace_program(fuzz-requests FOLDER fuzz/requests LINKS headrace_cpu headrace_ops -fsanitize=fuzzer)
endif()
