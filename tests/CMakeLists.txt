find_package(Catch2 REQUIRED)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(segfold_test_support STATIC ${support})
target_link_libraries(segfold_test_support PUBLIC segfold_runtime Catch2::Catch2 PRIVATE TBB::tbb)
target_compile_definitions(segfold_test_support PUBLIC SEGFOLD_HAS_CUDA=$<BOOL:${SEGFOLD_HAS_CUDA}>
                           SEGFOLD_CATCH_VERSION=${Catch2_VERSION_MAJOR})
# Tests spend their time in the library and in kernels, so optimising them only slows the build.
target_compile_options(segfold_test_support PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-O0>)
target_precompile_headers(segfold_test_support PRIVATE support/catch.hpp <segfold/segfold.hpp>
                          <fmt/format.h>)
set_source_files_properties(support/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

# The executable test_<name>, from the current folder's C++ files. Further arguments go to Catch2.
function(segfold_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE segfold_test_support)
  target_precompile_headers(test_${name} REUSE_FROM segfold_test_support)
  add_test(NAME ${name} COMMAND test_${name} ${ARGN})
  # From this, scripts/gpu-bundle knows how to list the program's test cases.
  set_tests_properties(${name} PROPERTIES LABELS catch${Catch2_VERSION_MAJOR})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
