if(NOT SEGFOLD_PYTHON)
  return()
endif()

# One test for each file, so that they run side by side. pytest exits with 5 if it skips a whole one.
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE ".*/test_(.*)[.]py" "python.\\1" name ${file})
  add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -m pytest -q -rs ${file})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 5
                       ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endforeach()

if(SEGFOLD_HAS_CUDA)
  set_tests_properties(python.cuda PROPERTIES ENVIRONMENT_MODIFICATION
                       LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:stand_in_driver>)
endif()
