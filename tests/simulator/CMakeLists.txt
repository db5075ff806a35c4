if(NOT SEGFOLD_HAS_CUDA)
  return()
endif()
segfold_test(simulator)

# The stand-in driver under the real one's name, alone in a folder that only one test searches.
add_library(stand_in_driver SHARED ${PROJECT_SOURCE_DIR}/src/simulator/libcuda/libcuda.cpp)
target_link_libraries(stand_in_driver PRIVATE segfold_runtime)
target_link_options(stand_in_driver PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY stand_in CXX_VISIBILITY_PRESET hidden)
add_dependencies(test_simulator stand_in_driver)
add_test(NAME loader COMMAND test_simulator [loader])
set_tests_properties(loader PROPERTIES ENVIRONMENT_MODIFICATION
                     LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:stand_in_driver>)
