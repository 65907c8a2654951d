# What a wheel holds outside envhost/_native: its command, and files that lead find_package from the
# Python environment, which is on PATH, to the prefix inside it.
install(FILES "${CMAKE_CURRENT_LIST_DIR}/_envhost_command.py" DESTINATION "${SKBUILD_PLATLIB_DIR}")
foreach(name envhost-config.cmake envhost-config-version.cmake)
  install(FILES "${CMAKE_CURRENT_LIST_DIR}/forward.cmake"
          DESTINATION "${SKBUILD_DATA_DIR}/lib/cmake/envhost" RENAME ${name})
endforeach()
