# Two copies of the library in one process, as with the Python package and a C++ extension.
add_library(copies_plugin MODULE main.cpp)
target_link_libraries(copies_plugin PRIVATE segfold::segfold)
add_executable(test_copies main.cpp)
target_link_libraries(test_copies PRIVATE segfold_runtime ${CMAKE_DL_LIBS})
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
add_test(NAME copies COMMAND test_copies $<TARGET_FILE:copies_plugin>)
