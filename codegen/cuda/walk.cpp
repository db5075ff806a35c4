#include "codegen/cuda/walk.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>

namespace segfold::codegen::cuda {
namespace {

/// Four lanes' vectors fill two sectors, and leave each at most 4 elements of a head or tail.
constexpr int edge_lanes = 4;
/// A run of fewer vectors is mostly head and tail. Where a segment has several runs, a warp takes
/// them one at a time, so each must fill half a tile.
constexpr int min_peeled_vectors = 4;
constexpr int min_peeled_vectors_of_run = 2 * warp_size;

/// Where each run starts, in bytes modulo 16: the base, then the stride of every outer axis.
std::vector<Size> run_starts(const Access& access) {
  std::vector<Size> terms{access.misalignment};
  terms.insert(terms.end(), access.segment_strides.begin(), access.segment_strides.end());
  terms.insert(terms.end(), access.element_strides.begin(), access.element_strides.end() - 1);
  return terms;
}

bool can_anchor(const Access& access) {
  return moves_elements(access) && access.element_step() == Step::unit &&
         access.bytes < vector_bytes &&
         start_alignment(access, Along::elements) % access.bytes == 0;
}

/// The alignment of an access's vectors once a head is peeled to align those of `anchor`.
int alignment_after_peeling(const Access& access, const Access* anchor, int vector) {
  if (anchor == nullptr || !access.per_element || access.element_step() != Step::unit) {
    return vector_alignment(access, Along::elements, vector);
  }
  const int period = std::min(vector, vector_bytes / anchor->bytes);
  int alignment = std::gcd(vector_bytes, period * access.bytes);
  const auto own = run_starts(access);
  const auto anchors = run_starts(*anchor);
  for (std::size_t i = 0; i < own.size(); ++i) {
    alignment =
        ir::common_power_of_two(own[i] - anchors[i] / anchor->bytes * access.bytes, alignment);
  }
  return alignment;
}

/// Memory instructions per vector. L1 merges narrow loads but not narrow stores, and what all
/// segments share is in L1 already.
int access_cost(const Layout& layout, const Access* anchor, int vector) {
  int cost = 0;
  for (const Access& access : layout.accesses) {
    if (!moves_elements(access)) continue;
    const int weight = access.role == Access::Role::output   ? 4
                       : access.segment_step() == Step::none ? 1
                                                             : 2;
    cost += weight * vector * access.bytes / alignment_after_peeling(access, anchor, vector);
  }
  return cost;
}

const Access* best_anchor(const Layout& layout, int vector) {
  const Access* best = nullptr;
  for (const Access& access : layout.accesses) {
    if (can_anchor(access) &&
        access_cost(layout, &access, vector) < access_cost(layout, best, vector))
      best = &access;
  }
  return best;
}

}  // namespace

int Walk::min_lanes() const { return has_edges ? std::min(vector, edge_lanes) : 1; }

Size Walk::part_length(Size length, Size parts) const {
  return round_up(ceil_divide(length, parts), has_edges ? 1 : vector);
}

Size Walk::chain(Size length, int lanes, Size later) const {
  constexpr int meetings = 12;  // head, tail, 5 in a warp and 5 between warps
  if (!is_one_span) return ir::unbounded_depth;
  return unroll * vector + ceil_divide(length / vector, lanes * unroll) + meetings + later;
}

std::vector<std::pair<std::string_view, int>> Walk::config(int lanes) const {
  const int edge = lanes >= vector ? 1 : vector / min_lanes();
  return {{"vector", vector},
          {"unroll", unroll},
          {"ordered", ordered},
          {"edge", has_edges ? edge : 0},
          {"anchor_bytes", anchor_bytes},
          {"short_runs", short_runs},
          {"huge", huge},
          {"resident", resident}};
}

std::string Walk::describe() const {
  return fmt::format("{} x {} elements per lane{}{}{}", unroll, vector, resident ? "" : " and step",
                     has_edges ? ", ends peeled" : "", ordered ? ", in order" : "");
}

Walk plan_walk(Layout& layout, const Demand& demand, bool may_peel) {
  Walk walk;
  walk.ordered = demand.ordered;
  walk.huge = layout.segment_length() > std::numeric_limits<std::int32_t>::max();
  walk.vector = widest_vector(layout, demand, Along::elements);
  const bool has_runs = demand.has_runs;
  const Size run_length = layout.run_length();
  const Access* anchor = nullptr;
  if (may_peel &&
      run_length / walk.vector >= (has_runs ? min_peeled_vectors_of_run : min_peeled_vectors)) {
    anchor = best_anchor(layout, walk.vector);
    walk.has_edges = anchor != nullptr || run_length % walk.vector != 0;
    walk.anchor_bytes = anchor != nullptr ? anchor->bytes : 0;
  } else {
    walk.vector = ir::common_power_of_two(run_length, walk.vector);
  }
  walk.short_runs = has_runs && !walk.has_edges;
  walk.is_one_span = walk.short_runs || !has_runs;
  walk.unroll = loop_unroll(demand, walk.vector, register_cap(demand, 1));
  for (Access& access : layout.accesses)
    access.alignment = alignment_after_peeling(access, anchor, walk.vector);
  return walk;
}

}  // namespace segfold::codegen::cuda
