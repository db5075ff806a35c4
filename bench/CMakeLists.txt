option(SEGFOLD_BENCH_EIGEN "Build the Eigen peer, which takes a minute" OFF)
option(SEGFOLD_BENCH_CUB "Build the CUB, Thrust and cuSPARSE peers, which take minutes" OFF)
set(SEGFOLD_BENCH_ARCH native CACHE STRING
    "-march of the CPU peers. Name a baseline, such as x86-64-v2, to run on another machine")
set(SEGFOLD_BENCH_PYTHON "" CACHE FILEPATH "An interpreter with NumPy and PyTorch")

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED)

# The cases and their programs. Link it with `segfold`, or with the library's layers.
file(GLOB sources CONFIGURE_DEPENDS suite/*.cpp)
add_library(segfold_suite STATIC ${sources})
target_include_directories(segfold_suite PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(segfold_suite PUBLIC Boost::headers PRIVATE fmt::fmt TBB::tbb)

add_subdirectory(peers)

add_custom_target(segfold_commit BYPRODUCTS commit.cpp VERBATIM
                  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}
                          -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/commit.cpp
                          -P ${CMAKE_CURRENT_SOURCE_DIR}/commit.cmake)

file(GLOB sources CONFIGURE_DEPENDS sweep/*.cpp)
add_executable(segfold-sweep ${sources} commit.cpp)
target_link_libraries(segfold-sweep PRIVATE segfold_suite segfold_peers segfold CLI11::CLI11
                      nlohmann_json::nlohmann_json fmt::fmt TBB::tbb)
target_compile_definitions(segfold-sweep PRIVATE SEGFOLD_VERSION="${PROJECT_VERSION}"
                           SEGFOLD_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
                           SEGFOLD_BENCH_PYTHON="${SEGFOLD_BENCH_PYTHON}")

# Whatever the build type, what is timed or loops over data is optimised. The rest only lists
# cases or handles text, and compiles several times faster without.
set_property(SOURCE suite/regular.cpp suite/sources.cpp sweep/check.cpp sweep/machine.cpp
             sweep/referee.cpp PROPERTY COMPILE_OPTIONS -O2)
set_property(SOURCE suite/awkward.cpp suite/axes.cpp suite/fused.cpp suite/ragged.cpp
             sweep/main.cpp sweep/python.cpp sweep/summary.cpp sweep/sweep.cpp
             PROPERTY COMPILE_OPTIONS -O0)

# The sweep looks for its Python peers beside itself.
file(GLOB scripts CONFIGURE_DEPENDS peers/python/*.py)
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME)
  configure_file(${script} python/${name} COPYONLY)
endforeach()
