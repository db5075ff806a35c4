#include "codegen/cpu/selector.hpp"

#include "ir/fail.hpp"

namespace segfold::codegen::cpu {

bool fuses(const ir::Range&, const Cpu&, const Options&) { return false; }

Selection select(Work&, const Cpu&, const Options&) {
  fail("the CPU has no kernel for this stage");
}

}  // namespace segfold::codegen::cpu
