// The parts of the CPU's selector. `select` and `fuses` are declared in codegen/work.hpp.
#pragma once

#include "codegen/work.hpp"

namespace segfold::codegen::cpu {

bool fuses_ragged(const ir::Range& range, const Cpu& cpu, const Options& options);
Selection select_ragged(Work& work, const Cpu& cpu, const Options& options);
Selection select_keyed(Work& work, const Cpu& cpu, const Options& options);

}  // namespace segfold::codegen::cpu
