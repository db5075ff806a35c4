if(SEGFOLD_HAS_CUDA)
  segfold_test(cuda_ragged)
endif()
