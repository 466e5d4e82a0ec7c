headrace_library(client SOURCES headrace/client.cc LINKS headrace_wire)
target_include_directories(headrace_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)

find_package(civetweb CONFIG REQUIRED)
headrace_library(metrics_page SOURCES demo/metrics_page.cc LINKS headrace_core PRIVATE civetweb::civetweb)
headrace_program(demo SOURCES demo/main.cc LINKS headrace_client headrace_metrics_page)
