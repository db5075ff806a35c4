# The extension module segfold._core. It holds its own copy of the library.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(segfold_python NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(segfold_python PRIVATE segfold_runtime)
target_link_options(segfold_python PRIVATE LINKER:--exclude-libs,ALL)
target_compile_definitions(segfold_python PRIVATE SEGFOLD_VERSION="${PROJECT_VERSION}")
set_target_properties(segfold_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY segfold)

if(SKBUILD)
  install(TARGETS segfold_python LIBRARY DESTINATION segfold COMPONENT python)
  if(SEGFOLD_NOTICES)
    file(GLOB nanobind_notice ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
    set(notices DESTINATION ${SKBUILD_METADATA_DIR}/licenses COMPONENT python)
    install(DIRECTORY ${SEGFOLD_NOTICES}/ ${notices})
    install(FILES ${nanobind_notice} RENAME nanobind ${notices})
  endif()
else()
  # With this folder of the build on PYTHONPATH, the package imports from the sources.
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} segfold/*.py*)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/segfold)
  foreach(module IN LISTS modules ITEMS segfold/py.typed)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module}
         SYMBOLIC)
  endforeach()
endif()
