# Includes the file of the same name in the prefix that envhost's wheel installed.
get_filename_component(_envhost_name "${CMAKE_CURRENT_LIST_FILE}" NAME)
file(GLOB _envhost_files
  "${CMAKE_CURRENT_LIST_DIR}/../../../lib*/python3*/*-packages/envhost/_native/lib/cmake/envhost/${_envhost_name}")
list(GET _envhost_files 0 _envhost_file)
include("${_envhost_file}")
