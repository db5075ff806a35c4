#include <fmt/format.h>

#include <ostream>

#include "segfold/plan.hpp"

namespace segfold {

std::string_view name_of(Strategy strategy) {
  constexpr std::string_view names[] = {"automatic",    "large-segment", "small-segment",
                                        "many-segment", "columns",       "ragged",
                                        "keyed",        "elementwise",   "sort"};
  return names[static_cast<int>(strategy)];
}

std::string_view name_of(Finish finish) {
  constexpr std::string_view names[] = {"automatic", "tree", "atomic"};
  return names[static_cast<int>(finish)];
}

std::ostream& operator<<(std::ostream& out, const Plan& plan) {
  const auto counted = [](auto count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  out << fmt::format("{}: {}, {}, {} bytes of temporaries\n", plan.device,
                     counted(plan.stages.size(), "stage"), counted(plan.kernel_count(), "kernel"),
                     plan.temporary_bytes);
  if (plan.tuning == Plan::Tuning::used) out << "profile: its entry for this call is used\n";
  if (plan.tuning == Plan::Tuning::missed)
    out << "profile: not used, since no entry has this program, device and shapes\n";
  int number = 0;
  for (const Plan::Stage& stage : plan.stages) {
    const bool in_all = stage.strategy == Strategy::ragged || stage.strategy == Strategy::keyed;
    out << fmt::format("stage {}: {}{}\n", ++number, name_of(stage.strategy),
                       stage.finish == Finish::atomic ? ", atomic finish" : "");
    out << fmt::format("  shape:  {} {} {}\n", counted(stage.segments, "segment"),
                       in_all ? "over" : "of", counted(stage.segment_length, "element"));
    out << fmt::format("  work:   {} in {}{}, {} bytes of scratch\n",
                       counted(stage.reductions, "reduction"), counted(stage.phases, "phase"),
                       stage.commutative ? "" : ", order kept", stage.scratch_bytes);
    out << fmt::format(
        "  cost:   about {} for each element{}\n", counted(stage.instructions, "instruction"),
        stage.recomputed == 0 ? "" : fmt::format(", {} of them recomputed", stage.recomputed));
    for (const std::int64_t steps : stage.loops) {
      out << fmt::format("  loop:   {}, in sequence\n", steps < 0
                                                            ? "as many steps as the data asks"
                                                            : "up to " + counted(steps, "step"));
    }
    out << fmt::format(
        "  memory: reads {} bytes, writes {}{}\n", stage.bytes_read, stage.bytes_written,
        stage.bytes_stored == 0 ? ""
                                : fmt::format(", {} of them for later stages", stage.bytes_stored));
    out << fmt::format("  why:    {}\n", stage.reason);
    for (const Plan::Kernel& kernel : stage.kernels) {
      out << fmt::format("  launch: {}, {} x {}, {} bytes on chip\n", kernel.name, kernel.blocks,
                         kernel.threads, kernel.shared_bytes);
    }
  }
  return out << fmt::format("in all: {} bytes move, and {} must\n", plan.bytes_moved(),
                            plan.least_bytes);
}

}  // namespace segfold
