# Every build compiles these, so that they keep up with the library. scripts/fuzz runs them.
add_executable(fuzz_seeds seeds.cpp)
target_link_libraries(fuzz_seeds PRIVATE segfold_runtime)
target_compile_options(fuzz_seeds PRIVATE -O0)

foreach(name IN ITEMS text accumulator)
  add_library(fuzz_${name}_target OBJECT ${name}.cpp)
  target_link_libraries(fuzz_${name}_target PRIVATE segfold_runtime)
  target_compile_options(fuzz_${name}_target PRIVATE -O0)
  if(SEGFOLD_SANITIZE MATCHES "fuzzer-no-link")
    add_executable(fuzz_${name} $<TARGET_OBJECTS:fuzz_${name}_target>)
    target_link_libraries(fuzz_${name} PRIVATE segfold_runtime -fsanitize=fuzzer)
  endif()
endforeach()
