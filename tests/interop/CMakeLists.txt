if(NOT SEGFOLD_HAS_CUDA)
  return()
endif()
segfold_test(interop)

if(NOT CUDAToolkit_NVCC_EXECUTABLE)
  return()
endif()
# Calling nvcc directly spares every other build the set-up of CMake's CUDA language.
add_custom_command(
  OUTPUT application.o
  COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -arch=compute_75 -I${PROJECT_SOURCE_DIR}/include
          -MD -MF application.d -c ${CMAKE_CURRENT_SOURCE_DIR}/application.cu -o application.o
  DEPENDS application.cu
  DEPFILE application.d
  VERBATIM)
add_executable(test_cuda_application application.o)
set_target_properties(test_cuda_application PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(test_cuda_application PRIVATE segfold CUDA::cudart_static)
add_test(NAME cuda_application COMMAND test_cuda_application)
set_tests_properties(cuda_application PROPERTIES SKIP_RETURN_CODE 77)
