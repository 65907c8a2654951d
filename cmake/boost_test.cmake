# Finds Boost.Test, as a static library so that the installed conformance program needs none of
# Boost's. conda-forge has only the shared library.
find_library(ENVHOST_STATIC_BOOST_TEST libboost_unit_test_framework.a
  PATHS "${Boost_DIR}/../.." NO_DEFAULT_PATH)
if(ENVHOST_STATIC_BOOST_TEST)
  set(Boost_USE_STATIC_LIBS ON)
endif()
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS unit_test_framework)
