#include "codegen/cuda/primitives/range_fold.hpp"

#include <limits>
#include <numeric>

namespace segfold::codegen::cuda {
namespace {

/// Where each run starts, in bytes modulo 16: the base, then the stride of every outer axis.
std::vector<Size> run_starts(const Access& access) {
  std::vector<Size> terms{access.misalignment};
  terms.insert(terms.end(), access.segment_strides.begin(), access.segment_strides.end());
  terms.insert(terms.end(), access.element_strides.begin(), access.element_strides.end() - 1);
  return terms;
}

bool peeling_can_align(const Layout& layout, const Access& access) {
  return moves_elements(access) && access.element_step() == Step::unit &&
         access.bytes < vector_bytes &&
         vector_alignment(layout, access, Along::elements, vector_bytes) % access.bytes == 0;
}

}  // namespace

RangeFold::RangeFold(const Planner& planner, bool may_peel)
    : vector(widest_vector(planner.layout, planner.budget, Along::elements)), planner_(planner) {
  const Size run_length = planner.layout.run_length();
  const int least =
      planner.budget.has_runs ? tuning::min_peeled_vectors_of_run : tuning::min_peeled_vectors;
  if (may_peel && run_length / vector >= least) {
    for (const Access& access : planner.layout.accesses) {
      if (peeling_can_align(planner.layout, access) &&
          access_cost(&access) < access_cost(reference_))
        reference_ = &access;
    }
    peels = reference_ != nullptr || run_length % vector != 0;
  } else {
    vector = ir::common_power_of_two(run_length, vector);
  }
  unroll = planner.budget.unroll(vector);
}

/// That of an access's vectors, once a prologue has aligned those of `reference`.
int RangeFold::alignment(const Access& access, const Access* reference) const {
  if (reference == nullptr || !access.per_element || access.element_step() != Step::unit)
    return vector_alignment(planner_.layout, access, Along::elements, vector);
  const int period = std::min(vector, vector_bytes / reference->bytes);
  int result = std::gcd(vector_bytes, period * access.bytes);
  const auto own = run_starts(access);
  const auto aligned = run_starts(*reference);
  for (std::size_t i = 0; i < own.size(); ++i)
    result = ir::common_power_of_two(own[i] - aligned[i] / reference->bytes * access.bytes, result);
  return result;
}

/// Memory instructions per vector. L1 merges narrow loads but not narrow stores, and what all
/// segments share is in L1 already.
int RangeFold::access_cost(const Access* reference) const {
  int cost = 0;
  for (const Access& access : planner_.layout.accesses) {
    if (!moves_elements(access)) continue;
    const int weight = access.role == Access::Role::output   ? 4
                       : access.segment_step() == Step::none ? 1
                                                             : 2;
    cost += weight * vector * access.bytes / alignment(access, reference);
  }
  return cost;
}

// Modelled: 30% for a reproducible sum.
int RangeFold::chunk_tiles() const {
  const StageInfo& info = planner_.info;
  const PhaseInfo& phase = info.total;
  const bool only_reduces = info.phases.size() == 1 && !phase.scans && !phase.scatters &&
                            !phase.writes_elements && phase.commutative && !in_registers;
  const bool is_costly = phase.chunked && phase.combine_cost >= tuning::min_joined_combine_cost;
  return only_reduces && is_costly ? std::max(1, dynamic::ChunkFold::max_chunk / (unroll * vector))
                                   : 1;
}

Problem RangeFold::problem(int lanes, Size length, Size later_combines, Size scan_combines) const {
  constexpr int block_combines = 12;  // prologue, epilogue, 5 in a warp and 5 between warps
  const Size tiles = ceil_divide(length / vector, lanes * unroll);
  const Size depth = chunk_tiles() * unroll * vector + tiles + block_combines + later_combines;
  // A scan reduces the range in that way, and later takes its vectors one after another.
  const Size scan_depth = unroll * (vector + tiles) + tiles + 2 * block_combines + scan_combines;
  const auto bounded = [&](Size value) { return splits_at_runs() ? ir::unbounded_depth : value; };
  // A scanning phase does not map the copies past the end, so those would lack its values.
  const bool saves = in_registers && !planner_.info.total.scans;
  return print_problem(planner_.info, {.depth = bounded(depth),
                                       .scan_depth = bounded(scan_depth),
                                       .save_values = saves,
                                       .alignment = [&](const Access& access) {
                                         return alignment(access, reference_);
                                       }});
}

std::vector<std::pair<std::string_view, int>> RangeFold::config(int lanes) const {
  const Size length = planner_.layout.segment_length();
  return {{"vector", vector},
          {"unroll", unroll},
          {"chunk_tiles", chunk_tiles()},
          {"in_registers", in_registers},
          // A lane's vectors are then adjacent, and lanes are reduced after every tile.
          {"ordered", !planner_.info.total.commutative},
          // A lane's elements of a prologue or an epilogue.
          {"peel", !peels            ? 0
                   : lanes >= vector ? 1
                                     : vector / min_lanes()},
          // Of the reference's records. If 0, a body starts whole vectors into its run.
          {"aligned_bytes", reference_ != nullptr ? reference_->bytes : 0},
          {"short_runs", planner_.budget.has_runs && !peels},
          {"counts_in_64_bits", length > std::numeric_limits<std::int32_t>::max()}};
}

std::string RangeFold::describe() const {
  return fmt::format("{} x {} elements per lane{}{}{}", unroll, vector,
                     in_registers ? "" : " and tile", peels ? ", ends peeled" : "",
                     planner_.info.total.commutative ? "" : ", in order");
}

}  // namespace segfold::codegen::cuda
