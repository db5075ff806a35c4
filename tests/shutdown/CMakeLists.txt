add_executable(test_shutdown main.cpp)
target_link_libraries(test_shutdown PRIVATE segfold::segfold)
target_compile_options(test_shutdown PRIVATE -O0)

function(segfold_shutdown_test device)
  add_test(NAME shutdown.${device} COMMAND test_shutdown)
  # With no cache every kernel is compiled, and glibc spoils freed memory so that a use of it shows.
  set_tests_properties(shutdown.${device} PROPERTIES TIMEOUT 300 ENVIRONMENT
                       "SEGFOLD_DEVICE=${device};SEGFOLD_CACHE_DIR=/dev/null;MALLOC_PERTURB_=165")
endfunction()

segfold_shutdown_test(cpu)
if(SEGFOLD_HAS_CUDA)
  segfold_shutdown_test(sim)
endif()
