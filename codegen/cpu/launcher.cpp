#include "codegen/cpu/launcher.hpp"

#include <fmt/format.h>

#include <limits>

#include "ir/fail.hpp"

namespace segfold::codegen::cpu {
namespace {

/// Results this large would not stay in a last-level cache until they are read.
constexpr std::int64_t uncached_output_bytes = 16 << 20;

/// What the stage's accesses of this role take in all.
Real bytes_of(const StageInfo& info, Access::Role role) {
  const Layout& layout = info.layout;
  const Real segments = Real(layout.segment_count());
  // A ragged or keyed stage's length is that of all its segments together.
  const Real walks = info.is_ragged() || info.is_keyed ? Real(layout.column_count()) : segments;
  const Real elements = Real(layout.segment_length()) * walks;
  Real bytes = 0;
  for (const Access& access : layout.accesses) {
    if (access.role == role) bytes += access.bytes * (access.per_element ? elements : segments);
  }
  return bytes;
}

bool prefetches(const StageInfo& info, const Cpu& cpu) {
  return bytes_of(info, Access::Role::input) > 2 * static_cast<double>(cpu.l2_bytes) ||
         info.is_ragged() || info.is_keyed;
}

/// The map costs far more than a call that passes its item in memory.
bool is_outlined(const PhaseInfo& phase) {
  constexpr std::int64_t call_cost = 96;
  return phase.element_cost > call_cost + phase.item.bytes();
}

/// The map is too long for the processor to overlap one with the next by itself, yet short enough
/// to compile twice. Wide items would not fit the registers.
bool is_paired(const PhaseInfo& phase) {
  constexpr std::int64_t least_cost = 64;
  constexpr std::int64_t most_cost = 512;
  constexpr int most_item_bytes = 16;
  const Size cost = phase.element_cost - phase.combine_cost;
  return cost >= least_cost && cost <= most_cost && phase.item.bytes() <= most_item_bytes;
}

/// A bit for each phase.
std::uint64_t phases_where(const StageInfo& info, bool (*holds)(const PhaseInfo&)) {
  std::uint64_t bits = 0;
  for (std::size_t number = 0; number < info.phases.size(); ++number) {
    if (holds(info.phases[number])) bits |= std::uint64_t{1} << number;
  }
  return bits;
}

}  // namespace

Size cached_bits(Real bytes, const Cpu& cpu) {
  const bool can_bypass = cpu.vector_bytes > 16;  // kernels do so with AVX only
  return can_bypass && bytes >= double{uncached_output_bytes} ? cpu.vector_bytes - 1 : -1;
}

Launch make_launch(const StageInfo& info, const Problem& problem, const Cpu& cpu,
                   const KernelCall& call) {
  if (call.workspace_bytes > std::numeric_limits<int>::max()) {
    fail("internal error: {} needs {} bytes of workspace", call.name, call.workspace_bytes);
  }
  std::vector<std::int64_t> parameters = {call.lanes};
  parameters.insert(parameters.end(), call.parameters.begin(), call.parameters.end());

  Launch launch;
  launch.entry = "segfold_" + call.name;
  launch.source = fmt::format(
      "#define SF_VECTOR_BYTES {vector_bytes}\n"
      "#define SF_PREFETCHES {prefetches:d}\n"
      "#define SF_LOCALITY {locality}\n"
      "#define SF_OUTLINED_PHASES {outlined}ULL\n"
      "#define SF_PAIRED_PHASES {paired}ULL\n"
      "#include \"codegen/cpu/kernels/{name}.hpp\"\n"
      "{problem}\n"
      // Strides that are loaded again after each store cost short rows up to 15%.
      "SF_KERNEL void {entry}(const sf::u64* __restrict words, sf::i64 index, void* workspace) {{\n"
      "  sf::Task<sf::Problem> task(words, index, workspace);\n"
      "  sf::{name}<sf::Problem, {parameters}>(task);\n"
      "  sf::finish_writes(task.write_policy());\n"
      "}}\n",
      fmt::arg("vector_bytes", cpu.vector_bytes), fmt::arg("prefetches", prefetches(info, cpu)),
      fmt::arg("locality", call.is_non_temporal && cpu.prefetches_past_caches ? 0 : 3),
      fmt::arg("outlined", call.maps_once ? 0 : phases_where(info, is_outlined)),
      fmt::arg("paired", call.pairs ? phases_where(info, is_paired) : 0),
      fmt::arg("name", call.name), fmt::arg("problem", problem.source),
      fmt::arg("entry", launch.entry), fmt::arg("parameters", fmt::join(parameters, ", ")));
  launch.words = problem.words;
  launch.words.insert(launch.words.end(),
                      {{slot::faults},
                       {slot::scratch},
                       number(cached_bits(bytes_of(info, Access::Role::output), cpu))});
  launch.words.insert(launch.words.end(), call.arguments.begin(), call.arguments.end());
  launch.blocks = call.tasks;
  launch.threads = call.lanes;
  launch.shared_bytes = call.workspace_bytes;
  return launch;
}

}  // namespace segfold::codegen::cpu
