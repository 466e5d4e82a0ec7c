# A project of its own, built against the installed client.
cmake_minimum_required(VERSION 3.25)
project(example LANGUAGES C CXX)

find_package(headrace 0.1 REQUIRED)
add_executable(example main.cc)
target_link_libraries(example PRIVATE headrace::client)
