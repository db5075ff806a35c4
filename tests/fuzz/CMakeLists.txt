# Every build compiles these, so that they keep up with the library. scripts/fuzz runs them.
add_executable(fuzz_seeds seeds.cpp)
target_link_libraries(fuzz_seeds PRIVATE segfold_runtime)
add_library(fuzz_text_target OBJECT text.cpp)
target_link_libraries(fuzz_text_target PRIVATE segfold_runtime)
target_compile_options(fuzz_seeds PRIVATE -O0)
target_compile_options(fuzz_text_target PRIVATE -O0)

if(SEGFOLD_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzz_text $<TARGET_OBJECTS:fuzz_text_target>)
  target_link_libraries(fuzz_text PRIVATE segfold_runtime -fsanitize=fuzzer)
endif()
