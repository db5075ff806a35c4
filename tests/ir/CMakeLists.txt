segfold_test(ir)
target_compile_definitions(test_ir PRIVATE SEGFOLD_STORED_DIR="${CMAKE_CURRENT_SOURCE_DIR}/stored")
