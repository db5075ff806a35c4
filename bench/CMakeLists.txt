option(SEGFOLD_BENCH_EIGEN "Build the Eigen peer, which takes a minute" OFF)
option(SEGFOLD_BENCH_CUB "Build the CUB, Thrust and cuSPARSE peers, which take minutes" OFF)
set(SEGFOLD_BENCH_ARCH native CACHE STRING
    "-march of the CPU peers. Name a baseline, such as x86-64-v2, to run on another machine")
set(SEGFOLD_BENCH_PYTHON "" CACHE FILEPATH "An interpreter with NumPy and PyTorch")

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

# The cases and their programs. Link it with `segfold`, or with the library's layers.
file(GLOB sources CONFIGURE_DEPENDS suite/*.cpp)
add_library(segfold_suite STATIC ${sources})
target_include_directories(segfold_suite PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(segfold_suite PUBLIC Boost::headers PRIVATE fmt::fmt TBB::tbb)

add_subdirectory(peers)
if(SEGFOLD_HAS_CUDA)
  add_subdirectory(static_report)
endif()

add_library(segfold_timing STATIC timing/machine.cpp timing/race.cpp)
target_link_libraries(segfold_timing PUBLIC segfold_suite segfold_peers segfold PRIVATE TBB::tbb)

add_executable(segfold-latency latency/main.cpp latency/new_sizes.cpp)
target_link_libraries(segfold-latency PRIVATE segfold_timing CLI11::CLI11 fmt::fmt)
target_compile_definitions(segfold-latency PRIVATE SEGFOLD_CXX="${CMAKE_CXX_COMPILER}"
                           SEGFOLD_SOURCE="${PROJECT_SOURCE_DIR}" SEGFOLD_BOOST="${Boost_INCLUDE_DIRS}")

add_subdirectory(programs)
add_subdirectory(scaling)

add_custom_target(segfold_commit BYPRODUCTS commit.cpp VERBATIM
                  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}
                          -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/commit.cpp
                          -P ${CMAKE_CURRENT_SOURCE_DIR}/commit.cmake)

file(GLOB sources CONFIGURE_DEPENDS sweep/*.cpp)
add_executable(segfold-sweep ${sources} commit.cpp)
target_link_libraries(segfold-sweep PRIVATE segfold_timing CLI11::CLI11
                      nlohmann_json::nlohmann_json fmt::fmt TBB::tbb ${CSV_LIBRARY})
target_compile_definitions(segfold-sweep PRIVATE SEGFOLD_VERSION="${PROJECT_VERSION}"
                           SEGFOLD_COMPILER="${CMAKE_CXX_COMPILER_ID}-${CMAKE_CXX_COMPILER_VERSION}"
                           SEGFOLD_BENCH_PYTHON="${SEGFOLD_BENCH_PYTHON}")

# Most of the time to compile these goes on headers, so they are compiled together, and without
# optimisation. The exceptions are timed, or loop over data.
set_target_properties(segfold_suite segfold-sweep PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
foreach(target IN ITEMS segfold_suite segfold-sweep segfold-latency)
  target_compile_options(${target} PRIVATE -O0)
endforeach()
set_property(SOURCE suite/regular.cpp suite/sources.cpp suite/data.cpp sweep/check.cpp
             timing/machine.cpp latency/new_sizes.cpp PROPERTY COMPILE_OPTIONS -O2)
set_property(SOURCE commit.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

# Never built: it puts each of those files into compile_commands.json, for linters and editors.
file(GLOB listed CONFIGURE_DEPENDS suite/*.cpp sweep/*.cpp)
add_library(segfold_bench_files OBJECT EXCLUDE_FROM_ALL ${listed})
target_link_libraries(segfold_bench_files PRIVATE segfold_timing)
target_compile_definitions(segfold_bench_files PRIVATE
                           $<TARGET_PROPERTY:segfold-sweep,COMPILE_DEFINITIONS>)

if(SEGFOLD_TESTS)
  add_test(NAME sweep COMMAND ${CMAKE_COMMAND} -DSWEEP=$<TARGET_FILE:segfold-sweep>
                              -P ${CMAKE_CURRENT_SOURCE_DIR}/smoke_test.cmake)
  find_package(Python3 3.10)
endif()
if(SEGFOLD_TESTS AND Python3_FOUND)
  foreach(name IN ITEMS results_file referee bundle)
    add_test(NAME bench.${name} COMMAND Python3::Interpreter -B -m unittest test_${name}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tests)
    set_tests_properties(bench.${name} PROPERTIES ENVIRONMENT
                         "SEGFOLD_SWEEP=$<TARGET_FILE:segfold-sweep>;SEGFOLD_HAS_CUDA=${SEGFOLD_HAS_CUDA}")
  endforeach()
endif()

# The sweep looks for its Python peers beside itself.
file(GLOB scripts CONFIGURE_DEPENDS peers/python/*.py)
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME)
  configure_file(${script} python/${name} COPYONLY)
endforeach()
