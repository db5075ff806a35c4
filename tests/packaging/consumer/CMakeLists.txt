cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(SEGFOLD_URL)
  include(FetchContent)
  FetchContent_Declare(segfold GIT_REPOSITORY ${SEGFOLD_URL} GIT_TAG main)
  FetchContent_MakeAvailable(segfold)
else()
  find_package(segfold 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE segfold::segfold)
