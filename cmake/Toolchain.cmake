# Languages, flags and the shape of a target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(HEADRACE_CUDA)
  find_program(CMAKE_CUDA_COMPILER nvcc PATHS /usr/local/cuda/bin)
endif()
if(HEADRACE_CUDA AND CMAKE_CUDA_COMPILER)
  # Code for the GPUs in this machine, or else for the H100. CUDAARCHS chooses others.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND "$ENV{CUDAARCHS}" STREQUAL "")
    if(EXISTS /dev/nvidiactl)
      set(CMAKE_CUDA_ARCHITECTURES native)
    else()
      set(CMAKE_CUDA_ARCHITECTURES 90)
    endif()
  endif()
  enable_language(CUDA)
  # Debian 12's CMake does not know that nvcc speaks C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA_STANDARD 20)
  # Nor that newer toolkits lack this library, which it then fails to mark as deprecated.
  add_library(CUDA::nvToolsExt INTERFACE IMPORTED)
  find_package(CUDAToolkit 12.8 REQUIRED)
  message(STATUS "Back ends: cpu, cuda (${CMAKE_CUDA_ARCHITECTURES})")
else()
  set(HEADRACE_CUDA OFF)
  message(STATUS "Back ends: cpu")
endif()

add_library(headrace_options INTERFACE)
target_include_directories(headrace_options INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(headrace_options SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
# Without fused multiply-adds, every back end and NumPy round alike.
target_compile_options(headrace_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;$<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>;-ffp-contract=off;-fno-math-errno;-fopenmp-simd>"
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr;--compress-mode=size>")
# The distribution's libraries have GCC's names for templates, which Clang 18 stopped using.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  target_compile_options(headrace_options INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-fclang-abi-compat=17;-Wno-pass-failed;-Wno-deprecated-declarations>")
endif()
if(HEADRACE_WERROR)
  target_compile_options(headrace_options INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-Werror> $<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>)
endif()
if(HEADRACE_SANITIZE)
  target_compile_options(headrace_options INTERFACE
    -fsanitize=${HEADRACE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
  target_link_options(headrace_options INTERFACE -fsanitize=${HEADRACE_SANITIZE})
endif()
# Marks the functions that both back ends compile.
target_compile_definitions(headrace_options INTERFACE
  "HR_PORTABLE=$<$<COMPILE_LANGUAGE:CUDA>:__host__ __device__>")

# Adds every source under `folder` to `target`.
function(headrace_sources target folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc ${folder}/*.cu)
  target_sources(${target} PRIVATE ${sources})
endfunction()

# headrace_library(name [FOLDER folder] [SOURCES ...] LINKS ...) defines headrace_name.
function(headrace_library name)
  cmake_parse_arguments(ARG "" "FOLDER" "SOURCES;LINKS" ${ARGN})
  add_library(headrace_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(headrace_${name} PUBLIC $<BUILD_INTERFACE:headrace_options> ${ARG_LINKS})
  if(ARG_FOLDER)
    headrace_sources(headrace_${name} ${ARG_FOLDER})
  endif()
endfunction()

# The same for the program bin/headrace-name.
function(headrace_program name)
  cmake_parse_arguments(ARG "" "FOLDER" "SOURCES;LINKS" ${ARGN})
  add_executable(headrace-${name} ${ARG_SOURCES})
  target_link_libraries(headrace-${name} PRIVATE headrace_options ${ARG_LINKS})
  if(ARG_FOLDER)
    headrace_sources(headrace-${name} ${ARG_FOLDER})
  endif()
endfunction()

# Writes generated/`header`, which holds the files one after another as the string `variable`.
function(headrace_embed header variable)
  set(text "")
  foreach(path ${ARGN})
    file(READ ${PROJECT_SOURCE_DIR}/${path} part)
    string(REGEX REPLACE "#(pragma once|include)[^\n]*\n" "" part "${part}")
    string(APPEND text "${part}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${header} @ONLY CONTENT
    "#pragma once\ninline constexpr char @variable@[] = R\"embedded(@text@)embedded\";\n")
endfunction()
