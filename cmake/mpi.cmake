# MPI, for the tests, examples and benchmarks that use <segfold/mpi.hpp>.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(STATUS "segfold: no MPI, so the programs that need it are left out")
endif()

function(segfold_mpi_test name target ranks)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/scripts/mpirun-local ${ranks}
                                $<TARGET_FILE:${target}>)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300 LABELS mpi)
endfunction()
