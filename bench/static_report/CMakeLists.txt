add_executable(segfold-static-report main.cpp figures.cpp)
target_link_libraries(segfold-static-report PRIVATE segfold_suite segfold_machine_code CLI11::CLI11)
# It waits for compilers and the simulator, so optimising it only slows the build.
target_compile_options(segfold-static-report PRIVATE -O0)
