add_subdirectory(checkpoint)
add_subdirectory(docker)
add_subdirectory(local)
add_subdirectory(pdf)
