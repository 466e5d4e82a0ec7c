# find_package(headrace) defines headrace::client.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(absl CONFIG)
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_dependency(Protobuf MODULE)  # Debian's has no package file.
endif()
find_dependency(gRPC CONFIG)

include(${CMAKE_CURRENT_LIST_DIR}/headrace-targets.cmake)
