add_subdirectory(demo)
add_subdirectory(query)
