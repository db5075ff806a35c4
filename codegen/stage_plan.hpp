// What a back end makes of a stage, and the one builder of its launches.
#pragma once

#include <array>
#include <bit>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/print/problem.hpp"
#include "codegen/target.hpp"

namespace segfold::codegen {

/// A kernel template, and all that a planner has decided for one launch of it.
struct Kernel {
  /// The file, from codegen/, and the function in it.
  std::string_view header;
  std::string_view name;
  /// Compiled in, as the `static constexpr int` members of `Config`.
  std::vector<std::pair<std::string_view, int>> config = {};
  /// They follow the problem's words and the address of the fault records.
  std::vector<Word> arguments = {};
  /// As in `Launch`.
  Size blocks = 1;
  int threads = 1;
  Size shared_bytes = 0;
  /// CUDA only: blocks per multiprocessor, which caps the registers of a thread.
  int resident_blocks = 1;
  /// CUDA only: so many consecutive blocks run at once, and can wait for each other.
  int cluster_blocks = 1;
};

/// The source is `prelude`, the kernel's header, the problem and `struct Config`. The back end
/// appends the entry function.
Launch build_launch(const Problem& problem, const Kernel& kernel, std::string_view prelude = {});

constexpr Word number(Size value) { return {slot::zero, value}; }

/// The members of a struct template over `Word`. Kernels see the same template over `i64`.
template <class Arguments>
std::vector<Word> words_of(const Arguments& arguments) {
  const auto words = std::bit_cast<std::array<Word, sizeof(Arguments) / sizeof(Word)>>(arguments);
  return {words.begin(), words.end()};
}

struct StagePlan {
  Strategy strategy = Strategy::automatic;
  Finish finish = Finish::tree;
  std::string reason;
  /// Their words may point into `slot::scratch` and `slot::counters`, from offset 0.
  std::vector<Launch> launches;
  Size scratch_bytes = 0;
  Size counter_bytes = 0;

  /// Adds this much scratch memory, and returns where it starts.
  Word take_scratch(Size bytes);
};

// Each back end defines these two. `fuses` says whether the stage's phases should share a kernel.
// `select` throws `Error` if it cannot do what is forced.
namespace cuda {
bool fuses(const StageInfo& info, const Gpu& gpu, const Options& options);
StagePlan select(const StageInfo& info, const Gpu& gpu, const Options& options);
}  // namespace cuda

namespace cpu {
bool fuses(const StageInfo& info, const Cpu& cpu, const Options& options);
StagePlan select(const StageInfo& info, const Cpu& cpu, const Options& options);
}  // namespace cpu

}  // namespace segfold::codegen
