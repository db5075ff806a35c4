#include "bench/machine_code/machine_code.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>
#include <span>
#include <sstream>

#include "ir/fail.hpp"
#include "src/cache/file.hpp"
#include "src/toolchain/process.hpp"

namespace segfold::bench {
namespace {

constexpr int vector_bytes = 16;

struct Instruction {
  std::string opcode;  // with its modifiers, as in LDG.E.128.CONSTANT
  std::string operands;

  bool is(std::string_view name) const { return opcode.substr(0, opcode.find('.')) == name; }
  bool has(std::string_view modifier) const { return opcode.find(modifier) != std::string::npos; }
  bool loads_input() const { return is("LDGSTS") || (is("LDG") && has(".CONSTANT")); }
  int bytes() const {
    return has(".128") ? 16 : has(".64") ? 8 : has("16") ? 2 : has(".U8") || has(".S8") ? 1 : 4;
  }

  /// The numbers of the general registers, destination first.
  std::vector<int> registers() const {
    std::vector<int> found;
    for (std::size_t at = 1; at + 1 < operands.size(); ++at) {
      if (operands[at] == 'R' && std::isalpha(operands[at - 1]) == 0 &&
          std::isdigit(operands[at + 1]) != 0) {
        found.push_back(std::stoi(operands.substr(at + 1)));
      }
    }
    return found;
  }
};

/// The loads that have been issued and not yet used, oldest first.
class PendingLoads {
 public:
  void issue(const Instruction& load) {
    loads_.push_back({load.is("LDG") ? load.registers().front() : no_register, load.bytes()});
  }

  /// Using a load's register waits for it, and so in effect for all older ones.
  void wait_for(const Instruction& user) {
    if (user.is("DEPBAR")) loads_.clear();
    for (const int used : user.registers()) {
      const auto load = std::ranges::find_if(loads_, [&](const Load& pending) {
        return used >= pending.first_register &&
               used < pending.first_register + (pending.bytes + 3) / 4;
      });
      if (load != loads_.end()) loads_.erase(loads_.begin(), load + 1);
    }
  }

  void note_peak(Stretch& stretch) const {
    int bytes = 0;
    int vectors = 0;
    for (const Load& load : loads_) {
      bytes += load.bytes;
      vectors += load.bytes == vector_bytes ? 1 : 0;
    }
    stretch.bytes_in_flight = std::max(stretch.bytes_in_flight, bytes);
    stretch.vectors_in_flight = std::max(stretch.vectors_in_flight, vectors);
  }

 private:
  static constexpr int no_register = -vector_bytes;
  struct Load {
    int first_register;
    int bytes;
  };
  std::deque<Load> loads_;
};

Stretch read_stretch(std::span<const Instruction> instructions) {
  Stretch stretch;
  PendingLoads pending;
  for (const Instruction& instruction : instructions) {
    pending.wait_for(instruction);
    if (!instruction.loads_input()) continue;
    stretch.bytes_loaded += instruction.bytes();
    pending.issue(instruction);
    pending.note_peak(stretch);
  }
  return stretch;
}

/// From `/*0940*/  @P0 EXIT ;`. Nothing for other lines, and for padding.
std::optional<Instruction> parse(const std::string& line) {
  std::istringstream words(line.substr(0, line.find(';')));
  std::string address;
  Instruction instruction;
  words >> address >> instruction.opcode;
  if (!address.starts_with("/*") || instruction.opcode == "@!PT" || instruction.is("NOP"))
    return {};
  if (instruction.opcode.starts_with('@')) words >> instruction.opcode;
  std::getline(words, instruction.operands);
  return instruction;
}

}  // namespace

std::optional<std::string> find_disassembler() {
  const std::string chosen = runtime::environment("SEGFOLD_NVDISASM");
  return runtime::find_program(chosen.empty() ? "nvdisasm" : chosen);
}

std::string disassemble(std::string_view cubin) {
  const auto program = find_disassembler();
  if (!program) fail("no nvdisasm: put it on the PATH, or set SEGFOLD_NVDISASM to its path");
  const runtime::File input(memfd_create("cubin", MFD_CLOEXEC));
  const runtime::File output(memfd_create("listing", MFD_CLOEXEC));
  if (!output.is_open() || !input.write(cubin))
    fail("cannot pass a cubin to nvdisasm: {}", runtime::last_error());
  const auto path = [](const runtime::File& file) {
    return fmt::format("/proc/{}/fd/{}", getpid(), file.descriptor());
  };
  using runtime::ProcessGroup;
  // The group removes its folder if this process dies.
  std::string folder = std::filesystem::temp_directory_path() / "segfold-nvdisasm-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) fail("cannot make {}: {}", folder, runtime::last_error());
  const ProcessGroup::Outcome outcome = ProcessGroup(folder).run(
      {*program, "--print-code", path(input)}, path(output), std::chrono::minutes(10));
  std::filesystem::remove_all(folder);
  std::string listing = output.read().value_or("");
  if (outcome != ProcessGroup::Outcome::finished) fail("nvdisasm failed: {}", listing);
  return listing;
}

MachineCode read_machine_code(const std::string& listing) {
  MachineCode code;
  std::vector<Instruction> instructions;
  std::map<std::string, std::size_t> labels;
  std::size_t last_loop_end = 0;
  std::istringstream lines(listing);
  for (std::string line; std::getline(lines, line) && !line.starts_with('$');) {
    if (line.starts_with(".L_"))
      labels["`(" + line.substr(0, line.find(':')) + ")"] = instructions.size();
    const auto instruction = parse(line);
    if (!instruction) continue;
    instructions.push_back(*instruction);
    if (instruction->loads_input())
      code.widest_load = std::max(code.widest_load, instruction->bytes());
    if (instruction->is("LDL") || instruction->is("STL")) ++code.local_accesses;
    code.copies_to_shared |= instruction->is("LDGSTS");
    if (!instruction->is("BRA")) continue;
    const std::string& operands = instruction->operands;
    const std::size_t quote = operands.find('`');
    const auto target = labels.find(operands.substr(quote, operands.find(')') + 1 - quote));
    if (target == labels.end() || target->second < last_loop_end) continue;
    const Stretch loop = read_stretch(std::span(instructions).subspan(target->second));
    if (loop.bytes_loaded == 0) continue;
    code.loops.push_back(loop);
    last_loop_end = instructions.size();
  }
  code.whole = read_stretch(instructions);
  return code;
}

}  // namespace segfold::bench
