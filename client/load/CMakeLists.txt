headrace_program(load FOLDER ${CMAKE_CURRENT_SOURCE_DIR} LINKS headrace_wire CLI11::CLI11 nlohmann_json::nlohmann_json)
