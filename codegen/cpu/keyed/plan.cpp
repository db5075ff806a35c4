#include <fmt/format.h>

#include <algorithm>

#include "codegen/cpu/keyed/arguments.hpp"
#include "codegen/cpu/strategies.hpp"
#include "ir/fail.hpp"

namespace segfold::codegen::cpu {
namespace {

/// An entry has 16 bits for its position in the tile, and as many for its bin in the bucket.
constexpr std::int64_t most_numbered = 1 << 16;

Size scratch_for(Size count, Size bytes) {
  constexpr std::int64_t most_bytes = std::int64_t{1} << 58;
  if (count > most_bytes / bytes)
    fail("out of memory: the tables of reduce_by_index do not fit in any address space");
  return count * bytes;
}

class KeyedPlanner {
 public:
  explicit KeyedPlanner(const CpuStage& stage)
      : stage_(stage), bins_(stage.info.layout.segment_extents.front()) {
    const RecordLayout& state = stage.info.total.state;
    const Size register_bytes = CpuStage::bytes(state, stage.lanes);
    rows_ = stage.inner > 1 && !stage.info.key_per_column &&
            (stage.inner >= tuning::least_row_columns || fits_cache(register_bytes));
    problem_ = print_problem(stage.info, {.lanes_hold_columns = rows_});
    const Size registers =
        rows_ ? stage.strip_registers(ceil_divide(tuning::most_bin_bytes, register_bytes)) : 0;
    bin_bytes_ = rows_ ? registers * register_bytes : CpuStage::bytes(state, 1);
    arguments_.strips = stage.strips(rows_ ? registers * stage.lanes : 1);
    arguments_.end = stage.length;
    task_length_ = stage.elements_worth(tuning::keyed_tile_floats, arguments_.strips.most_columns);
    plan_.strategy = Strategy::keyed;
  }

  StagePlan run() {
    if (fits_cache(bin_bytes_)) {
      plan_tables();
    } else {
      plan_partition();
    }
    return std::move(plan_);
  }

 private:
  bool fits_cache(Size bin_bytes) const { return bins_ <= stage_.cpu.l2_bytes / bin_bytes; }

  void plan_tables() {
    const Size few = smaller(stage_.length / bins_ / tuning::least_elements_per_bin,
                             ceil_divide(tuning::enough_tasks, arguments_.strips.count));
    const Size tables =
        smaller(larger(stage_.length / bins_ / tuning::elements_per_bin, few),
                smaller(stage_.length / task_length_,
                        ceil_divide(tuning::most_tasks_with_partials, arguments_.strips.count)));
    if (tables < 2) {
      configure(false, false);
      plan_.reason = fmt::format("one table of {} bins is enough", bins_);
      arguments_.strips_per_task = ceil_divide(task_length_, stage_.length + bins_);
      launch(sf::KeyedPass::whole, ceil_divide(arguments_.strips.count, arguments_.strips_per_task),
             bins_ * bin_bytes_);
      return;
    }
    arguments_.tile_length = round_up(ceil_divide(stage_.length, tables), stage_.lanes);
    arguments_.data_offset = 64;
    arguments_.tile_bytes = arguments_.data_offset + round_up(bins_ * bin_bytes_, 64);
    set_buckets(tuning::task_weight / smaller(tables, tuning::enough_tasks));
    const int open_bytes = open_chunk_bytes();
    const int cell_bytes = CpuStage::bytes(stage_.info.total.state, rows_ ? stage_.lanes : 1);
    configure(false, false, open_bytes);
    launch_round(bins_ * (bin_bytes_ / cell_bytes) * open_bytes);
    plan_.reason = fmt::format("{} bins fit the cache, so each of {} tiles has a table of its own",
                               bins_, arguments_.tiles);
  }

  void plan_partition() {
    const bool positions = rows_ || stage_.info.phases.front().uses_positions;
    configure(true, positions);
    const RecordLayout& item = stage_.info.total.item;
    const Size entry_bytes =
        (positions ? 4 : 2) + (rows_ ? 0 : item.packed_bytes(4) - size_of(item.members.back()));
    set_buckets(stage_.cpu.l2_bytes / tuning::cache_share);
    const Size length = smaller(stage_.cpu.l2_bytes / tuning::cache_share / entry_bytes,
                                smaller(stage_.length, 16 * task_length_));
    arguments_.tile_length = round_up(clamp(length, 1, most_numbered), stage_.lanes);
    arguments_.data_offset = round_up(sf::tile_header_bytes + 4 * (arguments_.buckets + 1), 64);
    // There is always room for a few bins, so that equal keys are never left to one bucket's task.
    arguments_.tile_bytes =
        arguments_.data_offset +
        round_up(larger(arguments_.tile_length * entry_bytes, 4 * bin_bytes_), 64);

    // Rounds share their scratch memory.
    const Size rounds =
        clamp(stage_.length / bins_ * entry_bytes / bin_bytes_ / tuning::round_entries_per_total, 1,
              tuning::most_rounds);
    const Size round_length = round_up(ceil_divide(stage_.length, rounds), arguments_.tile_length);
    arguments_.cached_bits =
        stage_.cached_bits(Real(arguments_.strips.count) * Real(round_length) * Real(entry_bytes));
    if (rounds > 1)
      arguments_.tiles_offset =
          round_up(scratch_for(arguments_.strips.count * bins_, bin_bytes_), 64);
    do {
      arguments_.end = smaller(arguments_.begin + round_length, stage_.length);
      launch_round(arguments_.tile_bytes);
      arguments_.begin = arguments_.end;
    } while (arguments_.begin < stage_.length);
    plan_.reason =
        fmt::format("{} bins do not fit the cache, so elements are first sorted into {} buckets",
                    bins_, arguments_.buckets);
  }

  /// Of each cell's open chunk, or 0 if those would not pay. See bins.hpp.
  int open_chunk_bytes() const {
    const PhaseInfo& phase = stage_.info.total;
    if (!phase.chunked || !phase.commutative ||
        phase.combine_cost < tuning::least_open_combine_cost ||
        arguments_.tile_length > dynamic::ChunkFold::max_offset)
      return 0;
    // With a count and a position, and aligned like a register.
    return rows_ ? CpuStage::bytes(phase.local, stage_.lanes) + 64
                 : (CpuStage::bytes(phase.local, 1) + 7) / 8 * 8 + 16;
  }

  void configure(bool partitions, bool positions, int open_bytes = 0) {
    kernel_.config = {{"rows", rows_},
                      {"partitions", partitions},
                      {"positions", positions},
                      {"open_chunk_bytes", open_bytes}};
  }

  void set_buckets(Size bucket_bytes) {
    const int shift = bit_width(clamp(bucket_bytes / bin_bytes_, 1, most_numbered)) - 1;
    bucket_bins_ = std::int64_t{1} << shift;
    arguments_.bucket_shift = shift;
    arguments_.buckets = ceil_divide(bins_, bucket_bins_);
  }

  void launch_round(Size summary_workspace) {
    arguments_.tiles = ceil_divide(arguments_.end - arguments_.begin, arguments_.tile_length);
    const Size tiles = arguments_.strips.count * arguments_.tiles;
    plan_.scratch_bytes = larger(
        plan_.scratch_bytes, arguments_.tiles_offset + scratch_for(tiles, arguments_.tile_bytes));
    if (tiles > 0) launch(sf::KeyedPass::summarise, tiles, summary_workspace);
    launch(sf::KeyedPass::merge, arguments_.strips.count * arguments_.buckets,
           bin_bytes_ * bucket_bins_);
  }

  void launch(sf::KeyedPass pass, Size tasks, Size workspace_bytes) {
    arguments_.pass = static_cast<std::int64_t>(pass);
    kernel_.blocks = tasks;
    kernel_.shared_bytes = workspace_bytes;
    plan_.launches.push_back(stage_.launch(problem_, kernel_, arguments_));
  }

  const CpuStage& stage_;
  Size bins_;
  Problem problem_;
  Kernel kernel_ = {"cpu/keyed/kernel.hpp", "keyed"};
  /// Whether the lanes hold columns. Otherwise they hold elements, and a strip is one column.
  bool rows_;
  Size bin_bytes_;
  Size task_length_;
  std::int64_t bucket_bins_ = 0;
  sf::KeyedArguments<Size> arguments_ = {};
  StagePlan plan_;
};

}  // namespace

StagePlan plan_keyed(const CpuStage& stage) { return KeyedPlanner(stage).run(); }

}  // namespace segfold::codegen::cpu
