include(CMakeFindDependencyMacro)
find_dependency(Boost 1.74 CONFIG)  # the public headers use Boost.Hana
include(${CMAKE_CURRENT_LIST_DIR}/segfold-targets.cmake)
