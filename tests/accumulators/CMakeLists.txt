segfold_test(accumulators)
target_compile_definitions(test_accumulators PRIVATE
                           SEGFOLD_STORED_DIR="${CMAKE_CURRENT_SOURCE_DIR}/stored")
