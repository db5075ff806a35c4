add_library(segfold_programs MODULE jobs.cpp programs.cpp)
target_include_directories(segfold_programs PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(segfold_programs PRIVATE segfold)
set_property(SOURCE jobs.cpp PROPERTY COMPILE_OPTIONS -O0)
