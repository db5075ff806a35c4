find_package(CLI11 REQUIRED)

add_executable(segfold-demo main.cpp)
target_include_directories(segfold-demo PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(segfold-demo PRIVATE segfold::segfold CLI11::CLI11 fmt::fmt)

add_test(NAME demo COMMAND segfold-demo --size 14 --lengths 8)
