add_library(segfold_peers INTERFACE)
target_compile_definitions(segfold_peers INTERFACE SEGFOLD_HAS_CUDA=$<BOOL:${SEGFOLD_HAS_CUDA}>
                           SEGFOLD_BENCH_EIGEN=$<BOOL:${SEGFOLD_BENCH_EIGEN}>
                           SEGFOLD_BENCH_CUB=$<BOOL:${SEGFOLD_BENCH_CUB}>)

# A library of the sources that match `pattern`.
function(segfold_peer name pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  add_library(segfold_peer_${name} STATIC ${sources})
  target_link_libraries(segfold_peer_${name} PRIVATE segfold_suite ${ARGN})
  target_link_libraries(segfold_peers INTERFACE segfold_peer_${name})
endfunction()

set(cpu_flags -O3 -march=${SEGFOLD_BENCH_ARCH})

segfold_peer(openmp openmp/*.cpp OpenMP::OpenMP_CXX)
target_compile_options(segfold_peer_openmp PRIVATE ${cpu_flags})
target_compile_definitions(segfold_peer_openmp PRIVATE SEGFOLD_PEER_ARCH="${SEGFOLD_BENCH_ARCH}")
set_property(SOURCE openmp/fast_math.cpp PROPERTY COMPILE_OPTIONS -ffast-math)
# GCC vectorises a maximum only under these.
set_property(SOURCE openmp/series.cpp PROPERTY COMPILE_OPTIONS -ffinite-math-only -fno-signed-zeros)

if(SEGFOLD_BENCH_EIGEN)
  find_package(Eigen3 3.4 REQUIRED NO_MODULE)
  segfold_peer(eigen eigen/*.cpp Eigen3::Eigen Threads::Threads TBB::tbb)
  # Warnings from inside Eigen are not ours to fix.
  target_compile_options(segfold_peer_eigen PRIVATE ${cpu_flags} -DNDEBUG -w)
endif()

if(SEGFOLD_HAS_CUDA)
  add_subdirectory(cuda)
elseif(SEGFOLD_BENCH_CUB)
  message(FATAL_ERROR "SEGFOLD_BENCH_CUB needs the CUDA Toolkit")
endif()
