find_package(CLI11 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)

foreach(part core mcp agents cli)
  envhost_sources(sources ${part})
  add_library(envhost_${part} STATIC ${sources})
  envhost_compile_quickly(envhost_${part})
endforeach()

target_include_directories(envhost_core PUBLIC ..)
target_compile_definitions(envhost_core PRIVATE BOOST_DLL_USE_STD_FS)
target_link_libraries(envhost_core
  PUBLIC envhost::sdk
  PRIVATE spdlog::spdlog tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
target_link_libraries(envhost_mcp PUBLIC envhost_core)
target_link_libraries(envhost_agents PUBLIC envhost_core PRIVATE envhost_trees envhost::link tomlplusplus::tomlplusplus)
target_link_libraries(envhost_cli PUBLIC envhost_core PRIVATE envhost_mcp envhost_agents envhost_trees envhost::link CLI11::CLI11)

add_executable(envhost main.cpp)
target_link_libraries(envhost PRIVATE envhost_cli)
set_target_properties(envhost PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${ENVHOST_PROGRAM_DIR}")
envhost_compile_quickly(envhost)
