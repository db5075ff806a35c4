// The keyed strategy: see kernels/keyed.hpp.
#include <fmt/format.h>

#include <algorithm>

#include "codegen/cpu/irregular.hpp"
#include "codegen/cpu/selector.hpp"
#include "ir/fail.hpp"

namespace segfold::codegen::cpu {
namespace {

/// About 20 µs of work.
constexpr std::int64_t tile_floats = 1 << 16;

// Clearing and merging a bin costs about as much as folding an element. So a private table takes
// many elements per bin, or a few while there are not yet enough tasks.
constexpr std::int64_t elements_per_bin = 64;
constexpr std::int64_t least_elements_per_bin = 8;
constexpr std::int64_t enough_tasks = 16;
/// Enough to balance any number of threads. More would only take memory.
constexpr std::int64_t most_tables = 512;
/// A task that merges tables reads this much of them.
constexpr std::int64_t merge_task_bytes = 256 << 10;

/// With fewer columns, the idle lanes of a row would waste most of a large table.
constexpr std::int64_t least_row_columns = 4;
/// Wider rows are cut into strips. This is about a page of each row.
constexpr std::int64_t most_bin_bytes = 8 << 10;

/// A tile's entries, and a bucket's table, take this part of the cache. Measured on a Zen 5.
constexpr std::int64_t cache_share = 4;
/// An entry has 16 bits for its position in the tile, and as many for its bin in the bucket.
constexpr std::int64_t most_numbered = 1 << 16;
/// Long inputs are partitioned in rounds, which share their scratch memory. Each round reads and
/// writes all totals, so it takes several elements per bin.
constexpr std::int64_t most_rounds = 8;
constexpr std::int64_t round_elements_per_bin = 4;

Size scratch_for(Size count, Size bytes) {
  constexpr std::int64_t most_bytes = std::int64_t{1} << 58;
  if (count > most_bytes / bytes)
    fail("out of memory: the tables of reduce_by_index do not fit in any address space");
  return count * bytes;
}

class KeyedPlanner {
 public:
  KeyedPlanner(const StageInfo& info, const Cpu& cpu, const Options& options)
      : job_(info, cpu, options),
        bins_(info.layout.segment_extents.front()),
        problem_(print_problem(info, {})) {
    const Size register_bytes = state_size(info, job_.lanes);
    rows_ = job_.inner > 1 && !info.key_per_column &&
            (job_.inner >= least_row_columns || fits_cache(register_bytes));
    const Size registers =
        rows_ ? strip_registers(job_, ceil_divide(most_bin_bytes, register_bytes)) : 1;
    bin_bytes_ = rows_ ? registers * register_bytes : state_size(info, 1);
    schedule_.strip_columns = rows_ ? smaller(registers * job_.lanes, job_.inner) : 1;
    schedule_.strips = strip_count(job_, schedule_.strip_columns);
    schedule_.end = job_.length;
    task_length_ = task_length(info, options, tile_floats, schedule_.strip_columns);
    stage_plan_.strategy = Strategy::keyed;
  }

  StagePlan run() {
    if (fits_cache(bin_bytes_)) {
      plan_tables();
    } else {
      plan_partition();
    }
    return std::move(stage_plan_);
  }

 private:
  bool fits_cache(Size bin_bytes) const { return bins_ <= job_.cpu.l2_bytes / bin_bytes; }

  void plan_tables() {
    const Size few = smaller(job_.length / bins_ / least_elements_per_bin,
                             ceil_divide(enough_tasks, schedule_.strips));
    const Size tables =
        smaller(larger(job_.length / bins_ / elements_per_bin, few),
                smaller(job_.length / task_length_, ceil_divide(most_tables, schedule_.strips)));
    call_.parameters = {rows_, false, false};
    if (tables < 2) {
      stage_plan_.reason = fmt::format("one table of {} bins is enough", bins_);
      schedule_.strips_per_task = ceil_divide(task_length_, job_.length + bins_);
      launch(sf::KeyedPass::whole, ceil_divide(schedule_.strips, schedule_.strips_per_task),
             bins_ * bin_bytes_);
      return;
    }
    schedule_.tile_length = round_up(ceil_divide(job_.length, tables), job_.lanes);
    schedule_.data_offset = 64;
    schedule_.tile_bytes = schedule_.data_offset + round_up(bins_ * bin_bytes_, 64);
    set_buckets(merge_task_bytes / smaller(tables, enough_tasks));
    launch_round(0);
    stage_plan_.reason =
        fmt::format("{} bins fit the cache, so each of {} tiles has a table of its own", bins_,
                    schedule_.tiles);
  }

  void plan_partition() {
    const bool positions = rows_ || job_.info.phases.front().uses_positions;
    call_.parameters = {rows_, true, positions};
    const Size entry_bytes = (positions ? 4 : 2) + (rows_ ? 0 : entry_item_bytes());
    set_buckets(job_.cpu.l2_bytes / cache_share);
    const Size length = smaller(job_.cpu.l2_bytes / cache_share / entry_bytes,
                                smaller(job_.length, 16 * task_length_));
    schedule_.tile_length = round_up(clamp(length, 1, most_numbered), job_.lanes);
    schedule_.data_offset = round_up(sf::tile_header_bytes + 4 * (schedule_.buckets + 1), 64);
    // There is always room for a few bins, so that equal keys are never left to one bucket's task.
    schedule_.tile_bytes =
        schedule_.data_offset +
        round_up(larger(schedule_.tile_length * entry_bytes, 4 * bin_bytes_), 64);

    const Size rounds = clamp(job_.length / bins_ / round_elements_per_bin, 1, most_rounds);
    const Size round_length = round_up(ceil_divide(job_.length, rounds), schedule_.tile_length);
    schedule_.cached_bits =
        cached_bits(Real(schedule_.strips) * Real(round_length) * Real(entry_bytes), job_.cpu);
    if (rounds > 1)
      schedule_.tiles_offset = round_up(scratch_for(schedule_.strips * bins_, bin_bytes_), 64);
    do {
      schedule_.end = smaller(schedule_.begin + round_length, job_.length);
      launch_round(schedule_.tile_bytes);
      schedule_.begin = schedule_.end;
    } while (schedule_.begin < job_.length);
    stage_plan_.reason =
        fmt::format("{} bins do not fit the cache, so elements are first sorted into {} buckets",
                    bins_, schedule_.buckets);
  }

  /// The members of an item other than its key, as a lane holds them.
  std::int64_t entry_item_bytes() const {
    const RecordLayout& item = job_.info.total.item;
    return item.packed_bytes(4) - size_of(item.members.back());
  }

  void set_buckets(Size bucket_bytes) {
    const int shift = bit_width(clamp(bucket_bytes / bin_bytes_, 1, most_numbered)) - 1;
    bucket_bins_ = std::int64_t{1} << shift;
    schedule_.bucket_shift = shift;
    schedule_.buckets = ceil_divide(bins_, bucket_bins_);
  }

  void launch_round(Size summary_workspace) {
    schedule_.tiles = ceil_divide(schedule_.end - schedule_.begin, schedule_.tile_length);
    const Size tiles = schedule_.strips * schedule_.tiles;
    stage_plan_.scratch_bytes =
        larger(stage_plan_.scratch_bytes,
               schedule_.tiles_offset + scratch_for(tiles, schedule_.tile_bytes));
    if (tiles > 0) launch(sf::KeyedPass::summarise, tiles, summary_workspace);
    launch(sf::KeyedPass::merge, schedule_.strips * schedule_.buckets, bin_bytes_ * bucket_bins_);
  }

  void launch(sf::KeyedPass pass, Size tasks, Size workspace_bytes) {
    schedule_.pass = static_cast<std::int64_t>(pass);
    call_.arguments = sizes_as_words(schedule_);
    call_.tasks = tasks;
    call_.workspace_bytes = workspace_bytes;
    stage_plan_.launches.push_back(make_launch(job_.info, problem_, job_.cpu, call_));
  }

  Job job_;
  Size bins_;
  Problem problem_;
  KernelCall call_ = {.name = "keyed", .lanes = job_.lanes};
  /// Whether the lanes hold columns. Otherwise they hold elements, and a strip is one column.
  bool rows_;
  Size bin_bytes_;
  Size task_length_;
  std::int64_t bucket_bins_ = 0;
  sf::KeyedSchedule<Size> schedule_ = {};
  StagePlan stage_plan_;
};

}  // namespace

StagePlan select_keyed(const StageInfo& info, const Cpu& cpu, const Options& options) {
  return KeyedPlanner(info, cpu, options).run();
}

}  // namespace segfold::codegen::cpu
