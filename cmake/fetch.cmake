# For `pip install`: downloads the libraries that the system lacks, and links them statically.
include(FetchContent)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()
set(BUILD_SHARED_LIBS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Further arguments go to FetchContent_Declare.
macro(segfold_fetch name url sha256)
  message(STATUS "segfold: no ${name} is installed, so fetching it")
  FetchContent_Declare(${name} URL ${url} URL_HASH SHA256=${sha256} ${ARGN})
  FetchContent_MakeAvailable(${name})
endmacro()

macro(segfold_header_library target folder)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${folder})
endmacro()

find_package(fmt QUIET)
if(NOT fmt_FOUND)
  segfold_fetch(fmt https://github.com/fmtlib/fmt/archive/10.1.1.tar.gz
                78b8c0a72b1c35e4443a7e308df52498252d1cefc2b08c9a97bc9ee6cfe61f8b)
endif()

find_package(TBB QUIET)
if(NOT TBB_FOUND)
  foreach(switch IN ITEMS TBB_TEST TBB_STRICT TBB_INSTALL TBB_ENABLE_IPO TBBMALLOC_BUILD)
    set(${switch} OFF CACHE BOOL "")
  endforeach()
  segfold_fetch(tbb https://github.com/oneapi-src/oneTBB/archive/refs/tags/v2022.1.0.tar.gz
                ed067603ece0dc832d2881ba5c516625ac2522c665d95f767ef6304e34f961b5)
endif()

# Of the rest only headers are used, so their own builds are left out.
find_package(Boost 1.74 CONFIG QUIET)
if(NOT Boost_FOUND)
  segfold_fetch(boost https://archives.boost.io/release/1.83.0/source/boost_1_83_0.tar.bz2
                6478edfe2f3305127cffe8caf73ea0176c53769f4bf1585be237eb30798c3b8e SOURCE_SUBDIR none)
  segfold_header_library(Boost::headers ${boost_SOURCE_DIR})
endif()

find_package(nlohmann_json 3 QUIET)
if(NOT nlohmann_json_FOUND)
  segfold_fetch(json https://github.com/nlohmann/json/archive/v3.11.3.tar.gz
                0d8ef5af7f9794e3263480193c491549b2ba6cc74bb018906202ada498a79406 SOURCE_SUBDIR none)
  segfold_header_library(nlohmann_json::nlohmann_json ${json_SOURCE_DIR}/include)
endif()

find_path(XXHASH_INCLUDE_DIR xxhash.h)
if(NOT XXHASH_INCLUDE_DIR)
  segfold_fetch(xxhash https://github.com/Cyan4973/xxHash/archive/v0.8.3.tar.gz
                aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80 SOURCE_SUBDIR none)
  set(XXHASH_INCLUDE_DIR ${xxhash_SOURCE_DIR})
endif()

# The CUDA device needs only headers to build, and pyproject.toml asks for NVIDIA's wheels of them.
if(SEGFOLD_CUDA AND NOT CUDAToolkit_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import nvidia; print(*nvidia.__path__, sep=';')"
                  OUTPUT_VARIABLE wheels OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_path(CUDAToolkit_INCLUDE_DIRS nvrtc.h PATHS ${wheels} PATH_SUFFIXES cu13/include
            NO_DEFAULT_PATH NO_CACHE)
  if(CUDAToolkit_INCLUDE_DIRS)
    set(CUDAToolkit_FOUND ON)
    set(CUDAToolkit_VERSION_MAJOR 13)
    # Not the wheel's folder, which is temporary: anyone could later put a library there.
    set(CUDAToolkit_LIBRARY_DIR /usr/local/cuda/lib64)
  endif()
endif()
