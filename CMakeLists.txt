cmake_minimum_required(VERSION 3.22)
project(segfold VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Segmented reductions with any associative operator, at memory speed")

option(SEGFOLD_CUDA "Build the CUDA device and its simulator if the toolkit is found" ON)
option(SEGFOLD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SEGFOLD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(SEGFOLD_BENCH "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(SEGFOLD_PYTHON "Build the Python module, which needs nanobind" OFF)
option(SEGFOLD_INSTALL "Add the install rules and the CPack archive" ${PROJECT_IS_TOP_LEVEL})
option(SEGFOLD_WERROR "Treat warnings as errors" OFF)
set(SEGFOLD_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize: address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;$<$<BOOL:${SEGFOLD_WERROR}>:-Werror>>")
# The time goes in generated kernels, so -O3 would only slow the build. When GCC 12 inlines
# std::string's operator+, it reports overflows that cannot happen (its bug 105329).
set(optimise -O2)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12[.]")
  string(APPEND optimise " -Wno-restrict -Wno-stringop-overflow -Wno-stringop-overread")
endif()
string(REPLACE -O3 "${optimise}" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
if(SEGFOLD_SANITIZE)
  set(sanitize -fsanitize=${SEGFOLD_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitize}>")
  add_link_options(${sanitize})
endif()

find_package(Threads REQUIRED)
if(SEGFOLD_CUDA)
  find_package(CUDAToolkit 12.0 QUIET)
endif()
if(SKBUILD)
  include(cmake/fetch.cmake)
else()
  find_package(fmt REQUIRED)
  find_package(Boost 1.74 CONFIG REQUIRED)
  find_package(TBB REQUIRED)
  find_package(nlohmann_json 3 REQUIRED)
  find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
endif()
if(SEGFOLD_CUDA AND CUDAToolkit_FOUND)
  set(SEGFOLD_HAS_CUDA ON CACHE INTERNAL "")
else()
  set(SEGFOLD_HAS_CUDA OFF CACHE INTERNAL "")
  message(STATUS "segfold: no CUDA Toolkit, so building for the CPU only")
endif()

# Library headers are most of the work of compiling a file, so they are precompiled, unless there is
# a compiler cache such as ccache, which does better without.
if(CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

add_custom_target(segfold_check_layers VERBATIM COMMENT "Checking that no include goes the wrong way"
                  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
                          -P ${PROJECT_SOURCE_DIR}/cmake/check_layers.cmake)

# One layer of the library: every source file under the current folder that EXCLUDE does not match.
function(segfold_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "EXCLUDE" "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(layer_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "^(${layer_EXCLUDE})")
  endif()
  add_library(${name} STATIC ${sources})
  add_dependencies(${name} segfold_check_layers)
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_precompile_headers(${name} PRIVATE <algorithm> <deque> <functional> <map> <memory> <mutex>
                            <optional> <set> <span> <unordered_map> <variant> <fmt/format.h>)
endfunction()

add_subdirectory(ir)
add_subdirectory(codegen)
add_subdirectory(src)
if(SEGFOLD_PYTHON)
  add_subdirectory(python)
endif()

if(SEGFOLD_INSTALL)
  include(cmake/install.cmake)
endif()

if(SEGFOLD_HAS_CUDA AND (SEGFOLD_TESTS OR SEGFOLD_BENCH))
  add_subdirectory(bench/machine_code)
endif()
if(SEGFOLD_TESTS)
  enable_testing()
  # CTest reads this before it runs anything, so no test touches the user's own kernel cache.
  file(CONFIGURE OUTPUT test_environment.cmake
       CONTENT [[set(ENV{SEGFOLD_CACHE_DIR} "@PROJECT_BINARY_DIR@/kernel-cache")]] @ONLY)
  set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${PROJECT_BINARY_DIR}/test_environment.cmake)
  add_subdirectory(tests)
endif()
foreach(folder IN ITEMS examples bench)
  string(TOUPPER ${folder} switch)
  if(SEGFOLD_${switch} AND EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
