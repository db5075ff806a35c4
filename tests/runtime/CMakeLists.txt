segfold_test(runtime)
target_compile_definitions(test_runtime PRIVATE
                           SEGFOLD_STORED_DIR="${CMAKE_CURRENT_SOURCE_DIR}/stored")
