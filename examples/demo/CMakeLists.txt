find_package(CLI11 REQUIRED)

add_executable(segfold-demo main.cpp)
target_include_directories(segfold-demo PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(segfold-demo PRIVATE segfold::segfold CLI11::CLI11 fmt::fmt)

add_test(NAME demo COMMAND segfold-demo --size 14 --lengths 8)
if(SEGFOLD_HAS_CUDA)
  add_test(NAME demo.simulator COMMAND segfold-demo --size 14 --lengths 8,16384)
  set_tests_properties(demo.simulator PROPERTIES ENVIRONMENT SEGFOLD_DEVICE=sim)
endif()
