# An outside project cannot link a library that was built with sanitizers.
if(SEGFOLD_SANITIZE OR NOT SEGFOLD_INSTALL)
  return()
endif()

foreach(way IN ITEMS archive fetch_content)
  add_test(NAME packaging.${way}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${way}.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_tests_properties(packaging.${way} PROPERTIES
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endforeach()
