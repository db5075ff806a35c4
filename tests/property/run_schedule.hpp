#pragma once

#include <vector>

#include "ir/stage.hpp"
#include "segfold/dynamic/program.hpp"

namespace segfold::test {

/// Counts of operations. A piece is an element or a finish, which no kernel can share out.
struct Work {
  std::int64_t total = 0;
  std::int64_t longest_piece = 0;
};

/// Lowers a program and walks its stages on the host, with no compiler, so that lowering can be
/// checked on thousands of programs. The arguments are on the CPU. Throws `std::logic_error` if a
/// load that lowering left unguarded is out of range.
std::vector<dynamic::Buffer> run_schedule(const ir::Program& program, dynamic::Arguments arguments,
                                          const ir::FusionRule& fuses, Work* work = nullptr);

}  // namespace segfold::test
