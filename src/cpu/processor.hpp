// What depends on the kind of processor.
#pragma once

#include <string>
#include <vector>

#include "codegen/target.hpp"

namespace segfold::runtime::cpu {

codegen::Cpu describe_processor();

/// The host compiler's options for kernels with vectors of this size.
std::vector<std::string> kernel_options(int vector_bytes);

}  // namespace segfold::runtime::cpu
