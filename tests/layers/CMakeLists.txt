# The check of the layers, on a tree whose one file has one wrong include.
function(refuses name file header rule)
  set(root ${CMAKE_CURRENT_BINARY_DIR}/${name})
  file(WRITE ${root}/${file} "#include ${header}\n")
  add_test(NAME layers.${name} COMMAND ${CMAKE_COMMAND} -DROOT=${root}
                                       -P ${PROJECT_SOURCE_DIR}/cmake/check_layers.cmake)
  set_tests_properties(layers.${name} PROPERTIES
                       PASS_REGULAR_EXPRESSION "CMake Error.*${file} must not include.*${rule}")
endfunction()

refuses(public_to_ir include/segfold/a.hpp [["ir/graph.hpp"]] "start with segfold/[.]")
refuses(ir_to_codegen ir/lower/a.cpp [["codegen/launch.hpp"]] "start with segfold/, ir/[.]")
refuses(codegen_to_src codegen/a.cpp <src/backend.hpp> "start with")
refuses(src_to_tests src/a.cpp [["tests/support/data.hpp"]] "start with")
refuses(relative ir/a.cpp [["ir/../src/backend.hpp"]] "whole paths")
refuses(cpu_to_cuda src/cpu/a.cpp [["src/simulator/simulator.hpp"]] "each other")
refuses(cuda_to_cpu codegen/cuda/kernels/a.cuh [["codegen/cpu/kernels/a.hpp"]] "each other")
refuses(shared_header codegen/a.hpp [["codegen/cuda/a.hpp"]] "neither")
