segfold_test(host "~[threads]~[.]")
add_test(NAME host.workers COMMAND test_host "[workers]")
add_test(NAME host.threads COMMAND test_host "[threads]")
if(SEGFOLD_HAS_CUDA)
  add_dependencies(test_host stand_in_driver)
  add_test(NAME host.drivers COMMAND test_host "[drivers]")
  set_tests_properties(host.drivers PROPERTIES ENVIRONMENT_MODIFICATION
                       LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:stand_in_driver>)
endif()
# What these tests guard against is often a hang.
set_tests_properties(host host.threads host.workers PROPERTIES TIMEOUT 600)
