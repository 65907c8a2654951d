add_subdirectory(local)
add_subdirectory(pdf)
