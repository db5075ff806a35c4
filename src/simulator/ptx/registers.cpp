#include <utility>

#include "src/simulator/ptx/module.hpp"

namespace segfold::simulator::ptx {
namespace {

struct Lifetime {
  int first = -1;
  int last = -1;
  /// Its first mention writes it in every lane that runs, and all the others are in that block.
  bool is_local = false;
  Register number = -1;
};

/// Calls `visit(name, is_written)` with what an instruction reads, and then with what it writes.
template <class Visit>
void for_each_register(Instruction& instruction, Visit visit) {
  const auto if_ordinary = [&](Register& name, bool is_written) {
    if (name >= special::count) visit(name, is_written);
  };
  if_ordinary(instruction.guard, false);
  for (int i = instruction.operand_count; i-- > 0;) {
    if_ordinary(instruction.operands[i], i < instruction.result_count);
  }
}

std::vector<bool> find_block_starts(const Module& module) {
  std::vector<bool> starts(module.code.size() + 1);
  for (std::size_t at = 0; at < module.code.size(); ++at) {
    const Instruction& instruction = module.code[at];
    // After a branch that is not taken, a value is still there. After a call it is not.
    if (instruction.kind == Kind::call) starts[at + 1] = true;
    if (instruction.kind == Kind::call || instruction.kind == Kind::branch) {
      starts[instruction.target] = true;
    }
  }
  for (const std::vector<int>& table : module.jump_tables) {
    for (const int target : table) starts[target] = true;
  }
  return starts;
}

std::vector<Lifetime> find_lifetimes(Module& module) {
  const std::vector<bool> starts = find_block_starts(module);
  std::vector<Lifetime> lifetimes(module.registers);
  for (int at = 0, block = 0; at < std::ssize(module.code); ++at) {
    if (starts[at]) block = at;
    Instruction& instruction = module.code[at];
    for_each_register(instruction, [&](Register name, bool is_written) {
      Lifetime& lifetime = lifetimes[name];
      if (lifetime.first < 0) {
        lifetime.first = at;
        lifetime.is_local = is_written && instruction.guard == special::zero;
      }
      lifetime.is_local &= lifetime.first >= block;
      lifetime.last = at;
    });
  }
  return lifetimes;
}

}  // namespace

void allocate_registers(Module& module) {
  std::vector<Lifetime> lifetimes = find_lifetimes(module);
  module.registers = special::count;
  std::vector<Register> unused;
  std::vector<Register> ending;
  for (int at = 0; at < std::ssize(module.code); ++at) {
    for_each_register(module.code[at], [&](Register& name, bool /*is_written*/) {
      Lifetime& lifetime = lifetimes[name];
      if (lifetime.number < 0 && lifetime.is_local && !unused.empty()) {
        lifetime.number = unused.back();
        unused.pop_back();
      } else if (lifetime.number < 0) {
        lifetime.number = module.registers++;
      }
      name = lifetime.number;
      if (lifetime.last == at && std::exchange(lifetime.is_local, false)) ending.push_back(name);
    });
    unused.insert(unused.end(), ending.begin(), ending.end());
    ending.clear();
  }
}

}  // namespace segfold::simulator::ptx
