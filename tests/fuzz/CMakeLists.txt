# Every build compiles the target. scripts/fuzz links it with libFuzzer.
add_library(fuzz_text_target OBJECT text.cpp)
target_link_libraries(fuzz_text_target PUBLIC segfold_runtime)

if(SEGFOLD_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzz_text $<TARGET_OBJECTS:fuzz_text_target>)
  target_link_libraries(fuzz_text PRIVATE segfold_runtime -fsanitize=fuzzer)
endif()
