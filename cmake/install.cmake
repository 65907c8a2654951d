# What `cmake --install` puts under a prefix. The folders are fixed, not GNUInstallDirs', because the
# program looks in ../lib/envhost and the whole prefix can be moved.
include(CMakePackageConfigHelpers)

install(TARGETS envhost RUNTIME DESTINATION bin)
# The whole folder, so that no list of plugins and guests has to be kept.
install(DIRECTORY "${ENVHOST_GUEST_DIR}" DESTINATION lib USE_SOURCE_PERMISSIONS)
install(CODE "set(strip \"${CMAKE_STRIP}\")\nset(built \"${ENVHOST_GUEST_DIR}\")")
install(CODE [[
  if(CMAKE_INSTALL_DO_STRIP)
    file(GLOB_RECURSE files RELATIVE "${built}" "${built}/*.so" "${built}/envhost-*")
    # They are linked stripped, and one may be for another architecture.
    list(FILTER files EXCLUDE REGEX "^envhost-guest")
    execute_process(COMMAND "${strip}" --strip-unneeded ${files} COMMAND_ERROR_IS_FATAL ANY
                    WORKING_DIRECTORY "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/lib/envhost")
  endif()]])

install(DIRECTORY sdk/include/envhost DESTINATION include)
install(DIRECTORY sdk/link sdk/wire DESTINATION share/envhost/sdk FILES_MATCHING PATTERN "*.?pp")
install(FILES sdk/boost_json.cpp DESTINATION share/envhost/sdk)

# Before 1.0 a minor release may break the C++ sources of a plugin, though never a built one.
if(PROJECT_VERSION_MAJOR EQUAL 0)
  set(compatibility SameMinorVersion)
else()
  set(compatibility SameMajorVersion)
endif()
set(version_file "${PROJECT_BINARY_DIR}/sdk/envhost-config-version.cmake")
write_basic_package_version_file("${version_file}" COMPATIBILITY ${compatibility} ARCH_INDEPENDENT)
install(FILES cmake/envhost-config.cmake cmake/envhost-sdk.cmake cmake/plugin.map "${version_file}"
        DESTINATION lib/cmake/envhost)
configure_file(cmake/envhost.pc.in sdk/envhost.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/sdk/envhost.pc" DESTINATION lib/pkgconfig)
