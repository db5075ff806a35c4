// Plans ragged stages. Both kernels give equal parts of the merge path to about a card's worth of
// workers, so the plan needs the totals and nothing about the lengths.
//
//   ragged        A warp per part. One launch.
//   ragged_rows   A thread per part and vector of columns, where rows are contiguous or the state
//                 is too large for shared memory. A second launch merges the carries.
#include "codegen/cuda/ragged.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "codegen/cuda/kernels/ragged_arguments.hpp"
#include "codegen/cuda/select.hpp"

namespace segfold::codegen::cuda {
namespace {

constexpr int block_warps = block_threads / warp_size;
/// Elements that a thread holds at once: `bytes_in_flight` of the usual 4-byte ones.
constexpr int max_batch = 16;
/// Rows that a thread holds at once. Each has its own copy of the code that ends a segment.
constexpr int max_rows = 8;
/// A lane's running values in shared memory. With 32 warps that is 132 KiB, which leaves L1 room
/// for the loads in flight.
constexpr int lane_local_bytes = 128;
/// Up to this much is still better than half the elements: for the variance of floats, half would
/// take a third more instructions.
constexpr int most_lane_local_bytes = 160;
/// The shortest parts that repay their search for the path, which waits for memory several times.
constexpr int min_part_tiles = 4;
constexpr int min_part_rows = 64;
/// Another wave is added once parts are this long. Their search is then a small share of their
/// time.
constexpr int tiles_per_wave = 24;
/// Kernels count within a part in 32 bits.
constexpr std::int64_t max_part_length = 1 << 29;
/// Carries stay in the L2 of any recent card. Only very large states meet this limit.
constexpr std::int64_t max_carry_bytes = 32 << 20;
/// What the driver keeps of a multiprocessor's shared memory for each block.
constexpr int reserved_shared_bytes = 1024;

/// `Cut` of kernels/merge_path.cuh.
constexpr int cut_bytes = 16;

int local_record_bytes(const Demand& demand) {
  return static_cast<int>(round_up(demand.local_bytes, 4));
}

int elements_per_lane(const Demand& demand) {
  const int fitting = most_lane_local_bytes / local_record_bytes(demand);
  return std::min(batch_size(demand, 1), static_cast<int>(std::bit_floor(unsigned(fitting))));
}

/// The parts of the path, and the tree over them.
class Parts {
 public:
  Parts(const RaggedPass& pass, Size wanted, Size shortest)
      : pass_(pass),
        wanted_(larger(1, smaller(wanted, max_carry_bytes / node_bytes() / pass.columns))),
        shortest_(shortest),
        length_(clamp(ceil_divide(path_length(pass), wanted_), shortest, max_part_length)) {}

  static Size path_length(const RaggedPass& pass) {
    return pass.elements + sf::segment_weight * pass.segments;
  }

  /// For unchecked offsets, enough for any shorter path too.
  Size count() const {
    const Size own = ceil_divide(path_length(pass_), length_);
    if (pass_.checked || pass_.must_cover) return own;
    return larger(own, smaller(wanted_, ceil_divide(path_length(pass_), shortest_)));
  }
  std::string describe() const {
    return fmt::format("a merge path in {} part{}", count(), count() == 1 ? "" : "s");
  }
  bool have_carries() const { return pass_.reduces && count() > 1; }

  sf::RaggedArguments<Word> reserve(StagePlan& stage_plan) const {
    Size nodes = count();
    for (Size level = count(); level > 1; nodes += level) level = ceil_divide(level, warp_size);
    Word carries;
    if (have_carries()) {
      // Columns have their own states, but those of a tree share its segment numbers and counters.
      const Size trees = pass_.columns / (pass_.by_rows ? pass_.vector : 1);
      carries = stage_plan.take_scratch(
          nodes * (pass_.columns * (node_bytes() - segment_bytes) + trees * segment_bytes));
      stage_plan.counter_bytes = trees * (nodes - count()) * std::int64_t{sizeof(sf::u32)};
    }
    return {.segments = number(pass_.segments),
            .columns = number(pass_.columns),
            .parts = number(count()),
            .part_length = number(length_),
            .aligned_position = number(pass_.aligned_position),
            .carries = carries,
            .node_bytes = number(node_bytes()),
            .tree_nodes = number(nodes),
            .counters = {slot::counters, 0},
            .merges = number(0),
            .elements = number(pass_.elements),
            .wanted_parts = number(wanted_),
            .shortest_part = number(shortest_)};
  }

 private:
  static constexpr int segment_bytes = sizeof(sf::i64);

  /// Two states and a segment's number.
  Size node_bytes() const {
    return round_up(2 * pass_.demand.state_bytes + segment_bytes, vector_bytes);
  }

  const RaggedPass& pass_;
  Size wanted_;
  Size shortest_;
  Size length_;
};

std::vector<Kernel> plan_warps(const RaggedPass& pass, const Gpu& gpu, const Options& options,
                               StagePlan& stage_plan) {
  const int count = elements_per_lane(pass.demand);
  const int tile = warp_size * count;
  const int vector = std::min(pass.vector, count);
  const int run_length = pass.reduces ? count : vector;
  const int mark_bytes = std::max(4, run_length * (pass.uses_segment ? 4 : 1));
  // Padded, where lanes that read their marks would share banks.
  const int mark_pitch = mark_bytes + (mark_bytes > vector_bytes ? vector_bytes : 0);
  const int local_bytes =
      pass.reduces ? count * (warp_size + 1) * local_record_bytes(pass.demand) : 0;
  const auto warp_bytes =
      static_cast<int>(round_up(tile / run_length * mark_pitch + local_bytes, vector_bytes));
  const int shared_bytes = block_warps * warp_bytes;
  const int resident = resident_blocks_with_shared(gpu, register_cap(pass.demand, 1), shared_bytes);

  const Size steps =
      ceil_divide(Parts::path_length(pass), std::int64_t{block_warps} * tile) * pass.columns;
  const Parts parts(
      pass,
      target_blocks(gpu, options, resident, steps, tiles_per_wave) * block_warps / pass.columns,
      scale_by_grain(std::int64_t{min_part_tiles} * tile, options.grain));
  stage_plan.reason += fmt::format("{}, with a warp each, in tiles of {}", parts.describe(), tile);
  return {{.header = "ragged.cuh",
           .name = "ragged",
           .config = {{"count", count},
                      {"vector", vector},
                      {"has_columns", pass.columns > 1},
                      {"finishes", pass.finishes},
                      {"flat", pass.flat},
                      {"covers", pass.must_cover},
                      {"mark_pitch", mark_pitch},
                      {"warp_bytes", warp_bytes}},
           .arguments = words_of(parts.reserve(stage_plan)),
           .blocks = ceil_divide(parts.count() * pass.columns, block_warps),
           .threads = block_threads,
           .shared_bytes = shared_bytes,
           .resident_blocks = resident}};
}

std::vector<Kernel> plan_rows(const RaggedPass& pass, const Gpu& gpu, const Options& options,
                              StagePlan& stage_plan) {
  const int count =
      suits_warps(pass.demand) ? std::min(batch_size(pass.demand, pass.vector), max_rows) : 1;
  const int resident = resident_blocks(gpu, block_threads, register_cap(pass.demand, pass.vector));
  const Size lanes = pass.columns / pass.vector;
  // One wave, since every thread leaves carries.
  const Size threads = std::int64_t{gpu.multiprocessors} * resident * block_threads;
  const Parts parts(pass, scale_by_grain(threads, -options.grain) / lanes,
                    scale_by_grain(min_part_rows, options.grain));
  stage_plan.reason +=
      fmt::format("{}, with {} thread{} each, {} by {} at a time", parts.describe(), lanes,
                  lanes == 1 ? "" : "s", count, pass.vector);
  auto arguments = parts.reserve(stage_plan);
  std::vector<Kernel> kernels{{.header = "ragged_rows.cuh",
                               .name = "ragged_rows",
                               .config = {{"count", count},
                                          {"vector", pass.vector},
                                          {"flat", pass.flat},
                                          {"covers", pass.must_cover}},
                               .arguments = words_of(arguments),
                               .blocks = ceil_divide(parts.count() * lanes, block_threads),
                               .threads = block_threads,
                               .shared_bytes = (block_threads + 1) * cut_bytes,
                               .resident_blocks = resident}};
  if (parts.have_carries()) {
    arguments.merges = number(1);
    Kernel& merge = kernels.emplace_back(Kernel(kernels.front()));
    merge.arguments = words_of(arguments);
    merge.blocks = ceil_divide(ceil_divide(parts.count(), warp_size) * lanes, block_warps);
  }
  return kernels;
}

/// The widest vector of columns that no row ends within, and whose states fit the base registers.
int column_vector(const Layout& layout, const Demand& demand) {
  int vector = widest_vector(layout, demand, Along::segments);
  while (vector > 1 && (layout.segment_extents.back() % vector != 0 ||
                        register_cap(demand, vector) > base_registers)) {
    vector /= 2;
  }
  return vector;
}

}  // namespace

bool runs_across_columns(const Layout& layout) {
  const Access* access = layout.largest_access();
  return layout.column_count() > 1 &&
         (access == nullptr ||
          magnitude(access->segment_strides.back()) < magnitude(access->element_strides.back()));
}

int align_accesses(Layout& layout, Along axis, int vector) {
  int position = 0;
  if (const Access* largest = layout.largest_access();
      largest != nullptr && axis == Along::elements) {
    for (int tried = vector - 1; tried >= 0; --tried) {
      if ((largest->misalignment + tried * largest->element_strides.back()) % vector_bytes == 0)
        position = tried;
    }
  }
  for (Access& access : layout.accesses) {
    const Size along = access.element_strides.back();
    Size bits = (access.misalignment + position * along) | access.segment_strides.front();
    bits |= axis == Along::elements && access.element_step() == Step::unit ? vector * along : along;
    for (std::size_t kept = 1; kept < layout.segment_extents.size(); ++kept) {
      const bool in_vectors = axis == Along::segments &&
                              kept + 1 == layout.segment_extents.size() &&
                              access.segment_step() == Step::unit;
      if (layout.segment_extents[kept] > 1)
        bits |= (in_vectors ? vector : 1) * access.segment_strides[kept];
    }
    access.alignment = ir::common_power_of_two(bits, vector_bytes);
  }
  return position;
}

int batch_size(const Demand& demand, int columns) {
  const int held_bytes = columns * std::max({demand.input_bytes, demand.item_bytes, 1});
  const int most =
      std::min({max_batch, bytes_in_flight / held_bytes, demand.unrolled_elements / columns});
  return static_cast<int>(std::bit_floor(unsigned(std::max(most, 1))));
}

int resident_blocks_with_shared(const Gpu& gpu, int registers, Size shared_bytes) {
  const Size fitting = gpu.shared_bytes_per_multiprocessor / (shared_bytes + reserved_shared_bytes);
  return static_cast<int>(
      clamp(fitting, 1, resident_blocks(gpu, block_threads, registers)).specialise());
}

bool suits_warps(const Demand& demand) {
  return std::max(demand.state_bytes, demand.local_bytes) <= lane_local_bytes;
}

std::vector<Kernel> plan_ragged_pass(const RaggedPass& pass, const Gpu& gpu, const Options& options,
                                     StagePlan& stage_plan) {
  return (pass.by_rows ? plan_rows : plan_warps)(pass, gpu, options, stage_plan);
}

StagePlan select_ragged(StageInfo& info, const Gpu& gpu, const Options& options) {
  Layout& layout = info.layout;
  RaggedPass pass{.segments = layout.segment_extents.front(),
                  .elements = info.offsets->span(),
                  .columns = layout.column_count(),
                  .demand = demand_of(info),
                  .reduces = info.total.reduces,
                  .finishes = info.total.reduces || info.total.writes_segments,
                  .uses_segment = info.phases.front().uses_segment,
                  .checked = info.offsets->checked,
                  .must_cover = info.offsets->must_cover};
  pass.by_rows = runs_across_columns(layout) || !suits_warps(pass.demand);
  pass.vector = pass.by_rows ? column_vector(layout, pass.demand)
                             : std::min(widest_vector(layout, pass.demand, Along::elements),
                                        elements_per_lane(pass.demand));
  pass.aligned_position =
      align_accesses(layout, pass.by_rows ? Along::segments : Along::elements, pass.vector);

  StagePlan stage_plan;
  stage_plan.strategy = Strategy::ragged;
  const Problem problem = print_problem(info, {});
  for (const Kernel& kernel : plan_ragged_pass(pass, gpu, options, stage_plan)) {
    stage_plan.launches.push_back(assemble(problem, kernel));
  }
  return stage_plan;
}

}  // namespace segfold::codegen::cuda
