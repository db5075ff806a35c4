#include "codegen/cuda/budget.hpp"

#include <algorithm>
#include <numeric>

namespace segfold::codegen::cuda {
namespace {

/// What an H100 issues in the time that it reads one byte.
constexpr int instructions_per_byte = 11;
/// Work this small is unrolled even if it reads nothing, to hide the loop around it.
constexpr int trivial_cost = 16;
/// Instructions in one unrolled loop body. Unrolling only hides memory latency, so arithmetic gets
/// less of it and compiles faster.
constexpr int memory_bound_body = 2048;
constexpr int compute_bound_body = 128;
/// The most bytes of one vector over all inputs: half of the base registers.
constexpr int max_vector_bytes = 128;
/// Where single records are loaded, 16 keep `bytes_in_flight` of the usual 4-byte ones in flight.
constexpr int max_unroll = 16;
/// Registers for addresses, indices and loads, read from the machine code of a plain sum.
constexpr int walk_registers = 40;
/// For the temporaries of double-precision math functions, read from Black-Scholes.
constexpr int math_registers = 16;
/// For the divisions and the outer loop of several runs, read from the heat equation.
constexpr int run_registers = 20;
/// More would spill when bytes are unpacked, as in their argmax.
constexpr int max_unrolled_elements = 64;
/// Short last waves even out multiprocessors that get less bandwidth. Six waves at 4 resident
/// blocks are also whole waves at the 6 or 8 that a kernel of few registers gets.
constexpr int max_waves = 6;

Step step_along(const Access& access, Along axis) {
  return axis == Along::elements ? access.element_step() : access.segment_step();
}

}  // namespace

Demand demand_of(const StageInfo& info) {
  Demand demand;
  for (const PhaseInfo& phase : info.phases) {
    demand.ordered |= !phase.commutative;
    demand.state_bytes = std::max(demand.state_bytes, state_record_bytes(phase));
    demand.local_bytes = std::max(demand.local_bytes, phase.local.bytes());
    demand.item_bytes = std::max(demand.item_bytes, phase.item.bytes());
    demand.element_cost += phase.element_cost;
    demand.combine_cost = larger(demand.combine_cost, phase.combine_cost);
  }
  demand.has_runs = info.layout.element_extents.size() > 1;
  std::int64_t moved_bytes = 0;
  for (const Access& access : info.layout.accesses) {
    if (moves_elements(access)) moved_bytes += access.bytes;
    if (access.role != Access::Role::input) continue;
    (access.per_element ? demand.input_bytes : demand.segment_bytes) += access.bytes;
  }
  demand.compute_bound = demand.element_cost > trivial_cost + instructions_per_byte * moved_bytes;
  const int body = demand.compute_bound ? compute_bound_body : memory_bound_body;
  demand.unrolled_elements = static_cast<int>(
      clamp(body / (demand.element_cost + 1), 1, max_unrolled_elements).specialise());
  if (info.uses_arena()) demand.unrolled_elements = 1;
  return demand;
}

int widest_vector(const Layout& layout, const Demand& demand, Along axis) {
  const bool reads_nothing = std::ranges::none_of(layout.accesses, moves_elements);
  int vector = reads_nothing && axis == Along::elements ? vector_bytes / 4 : 1;
  for (const Access& access : layout.accesses) {
    if (moves_elements(access) && step_along(access, axis) == Step::unit) {
      vector = std::max(vector, vector_bytes / std::gcd(access.bytes, vector_bytes));
    }
  }
  while (vector > 1 &&
         (vector * demand.input_bytes > max_vector_bytes || vector > demand.unrolled_elements)) {
    vector /= 2;
  }
  return vector;
}

int vector_alignment(const Access& access, Along axis, int vector) {
  const auto& strides = axis == Along::elements ? access.element_strides : access.segment_strides;
  const Size stride = strides.empty() ? 0 : strides.back();
  const int records = step_along(access, axis) == Step::unit ? vector : 1;
  return ir::common_power_of_two(records * stride, start_alignment(access, axis));
}

int register_cap(const Demand& demand, int accumulators) {
  const int held_bytes =
      accumulators * (demand.state_bytes + demand.local_bytes + demand.segment_bytes);
  const int needed = walk_registers + (held_bytes + demand.state_bytes + demand.item_bytes) / 4 +
                     (demand.compute_bound ? math_registers : 0) +
                     (demand.has_runs ? run_registers : 0);
  // The most that let 4, 3 and 2 blocks be resident.
  for (const int cap : {base_registers, 80, 128}) {
    if (needed <= cap) return cap;
  }
  return 256;
}

int loop_unroll(const Demand& demand, int vector, int registers) {
  const int bytes = bytes_in_flight * (registers / base_registers);
  const int by_bytes =
      static_cast<int>(ceil_divide(bytes, vector * std::max(demand.input_bytes, 1)));
  const int by_default = demand.input_bytes == 0 ? max_unroll / vector : max_unroll;
  return std::max(1, std::min({by_bytes, by_default, demand.unrolled_elements / vector}));
}

int resident_blocks(const Gpu& gpu, int threads, int registers) {
  const int resident_threads =
      std::min(gpu.threads_per_multiprocessor, gpu.registers_per_multiprocessor / registers);
  return std::max(1, resident_threads / threads);
}

Size target_blocks(const Gpu& gpu, const Options& options, int resident, Size steps,
                   int min_steps) {
  const std::int64_t wave = std::int64_t{gpu.multiprocessors} * resident;
  const Size waves = clamp(steps / (wave * min_steps), 1, max_waves);
  return scale_by_grain(smaller(steps, wave * waves), -options.grain);
}

Size scale_by_grain(Size amount, int grain) {
  return larger(1, grain < 0 ? amount / (1 << -grain) : amount * (1 << grain));
}

}  // namespace segfold::codegen::cuda
