find_package(spdlog CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)

add_library(envhost_core STATIC
  chain.cpp environment.cpp event_log.cpp folders.cpp loader.cpp log.cpp open_layer.cpp
  pipeline.cpp pipeline_settings.cpp settings_file.cpp settings_values.cpp spelling.cpp
  validator.cpp worker_pool.cpp)
target_include_directories(envhost_core PUBLIC ..)
target_compile_definitions(envhost_core PRIVATE BOOST_DLL_USE_STD_FS)
target_link_libraries(envhost_core
  PUBLIC envhost_sdk
  PRIVATE spdlog::spdlog tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
envhost_precompile(envhost_core)
