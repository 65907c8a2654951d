# Settings for CPack, which scripts/package runs.
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The envhost developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "execution layer for AI agents")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Runs commands and file operations for an MCP client, an agent platform or the
command line, on this machine or in a sandbox, and can undo what they changed.
The SDK for plugins is included.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# No program names these: libgit2 is loaded when needed, and the others are run or read.
string(REGEX MATCH "^[0-9]+\\.[0-9]+" libgit2_series "${LIBGIT2_VERSION}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libgit2-${libgit2_series}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "bubblewrap, ca-certificates, poppler-utils")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cmake, g++, libboost1.81-dev | libboost-dev (>= 1.81)")
include(CPack)
