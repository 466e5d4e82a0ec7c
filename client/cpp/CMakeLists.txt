headrace_library(client FOLDER internal LINKS headrace_wire absl::flat_hash_set absl::time)
target_include_directories(headrace_client PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>)
target_compile_features(headrace_client PUBLIC cxx_std_20)

# `cmake --install build --component client` makes the package for find_package(headrace).
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME client)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/headrace)
foreach(library client wire proto core)
  set_target_properties(headrace_${library} PROPERTIES EXPORT_NAME ${library})
  install(TARGETS headrace_${library} EXPORT headrace INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endforeach()
install(DIRECTORY headrace ${PROJECT_BINARY_DIR}/generated/headrace TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(EXPORT headrace NAMESPACE headrace:: FILE headrace-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(headrace-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES headrace-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/headrace-config-version.cmake
        DESTINATION ${package_folder})

headrace_library(metrics_page SOURCES demo/metrics_page.cc LINKS headrace_core PRIVATE civetweb::civetweb)
headrace_program(demo SOURCES demo/main.cc LINKS headrace_client headrace_metrics_page)
