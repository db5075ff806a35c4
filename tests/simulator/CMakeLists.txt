if(NOT SEGFOLD_HAS_CUDA)
  return()
endif()
segfold_test(simulator)
