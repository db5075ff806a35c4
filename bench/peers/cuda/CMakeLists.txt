set(SEGFOLD_BENCH_CUDA_ARCH 90 CACHE STRING "The GPU that the CUDA peers are built for: 90 is sm_90")
set(SEGFOLD_BENCH_CCCL "" CACHE PATH "The headers of a newer CCCL than the toolkit's")

# nvcc is called directly, so that a build without the CUB peers need not set up CMake's CUDA
# language. `architecture` gets machine code, and later cards compile its PTX.
function(segfold_cuda_source target name architecture)
  add_custom_command(
    OUTPUT ${name}.o DEPENDS ${name}.cu DEPFILE ${name}.d VERBATIM
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -O3 -DNDEBUG -arch=sm_${architecture}
            --extended-lambda --expt-relaxed-constexpr -Xcompiler=-fPIC -Xfatbin=-compress-all
            ${ARGN}
            -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include -MD -MF ${name}.d
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  target_sources(${target} PRIVATE ${name}.o)
endfunction()

add_library(segfold_peer_cuda STATIC)
set_target_properties(segfold_peer_cuda PROPERTIES LINKER_LANGUAGE CXX)
# The static runtime looks for the driver only when it is first called.
target_link_libraries(segfold_peer_cuda PRIVATE segfold_suite CUDA::cudart_static)
target_link_libraries(segfold_peers INTERFACE segfold_peer_cuda)

if(SEGFOLD_BENCH_CUB)
  if(NOT EXISTS "${SEGFOLD_BENCH_CCCL}/cub/cub.cuh")
    message(FATAL_ERROR "SEGFOLD_BENCH_CUB needs SEGFOLD_BENCH_CCCL: run scripts/install-peers")
  endif()
  foreach(name IN ITEMS runtime cub_rows cub_fused cub_keyed cub_series cub_order by_key cusparse)
    segfold_cuda_source(segfold_peer_cuda ${name} ${SEGFOLD_BENCH_CUDA_ARCH} -I${SEGFOLD_BENCH_CCCL})
  endforeach()
  # cuSPARSE is loaded at run time.
  target_link_options(segfold_peers INTERFACE LINKER:-rpath,${CUDAToolkit_LIBRARY_DIR})

  add_executable(segfold-overrun)
  segfold_cuda_source(segfold-overrun overrun ${SEGFOLD_BENCH_CUDA_ARCH})
  set_target_properties(segfold-overrun PROPERTIES LINKER_LANGUAGE CXX
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  target_link_libraries(segfold-overrun PRIVATE CUDA::cudart_static)
else()
  segfold_cuda_source(segfold_peer_cuda runtime 80)
endif()
