# Reads a cubin's instructions, for the static report and for the tests of the CUDA kernels.
add_library(segfold_machine_code STATIC EXCLUDE_FROM_ALL machine_code.cpp)
target_link_libraries(segfold_machine_code PUBLIC segfold_runtime)
target_compile_options(segfold_machine_code PRIVATE -O0)
