// Plans a keyed stage that keeps its order and has too many bins for shared memory: extract the
// keys, sort them stably, and reduce each key's run as a ragged segment.
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "codegen/cuda/keyed.hpp"

namespace segfold::codegen::cuda {
namespace {

/// Per multiprocessor. With three, a batch of keys, payloads and ranks spills from its registers.
constexpr int partition_blocks = 2;
constexpr int max_payload_bytes = 8;
/// A block counts its share's digits in 32 bits.
constexpr std::int64_t max_share = 1 << 30;

class SortPlanner {
 public:
  SortPlanner(StageInfo& info, const Gpu& gpu, const Options& options)
      : info_(info), gpu_(gpu), options_(options), demand_(demand_of(info)) {
    const PhaseInfo& phase = info.phases.front();
    const Size columns = info.layout.column_count();
    // Rows that share a key are sorted once, unless every column of them has to be visited anyway.
    flat_ = info.key_per_column || phase.writes_elements;
    sorted_columns_ = flat_ ? columns : 1;
    size_ = info.layout.segment_length() * sorted_columns_;
    bins_ = info.layout.segment_extents.front() * sorted_columns_;
    key_bytes_ = larger(size_, bins_) < std::numeric_limits<std::uint32_t>::max() ? 4 : 8;
    // A value travels with its key where it can, which spares the last pass a random read.
    by_value_ = sorted_columns_ == columns && phase.local.bytes() <= max_payload_bytes &&
                !phase.uses_positions;
    payload_bytes_ = !by_value_ ? key_bytes_ : phase.local.bytes() <= 4 ? 4 : 8;
  }

  StagePlan run() && {
    for (Arrays* arrays : {&current_, &spare_}) {
      *arrays = {stage_plan_.take_scratch(size_ * key_bytes_),
                 stage_plan_.take_scratch(size_ * payload_bytes_)};
    }
    offsets_ = stage_plan_.take_scratch((bins_ + 1) * key_bytes_);
    extract();
    sort();
    reduce();
    return std::move(stage_plan_);
  }

 private:
  struct Arrays {
    Word keys;
    Word payloads;
  };

  void add_sizes(Kernel& kernel) const {
    kernel.config.insert(
        kernel.config.end(),
        {{"key_bytes", key_bytes_}, {"payload_bytes", payload_bytes_}, {"by_value", by_value_}});
  }

  void extract() {
    KeyedWalk walk(info_, sorted_columns_, flat_ && runs_across_columns(info_.layout), false);
    const int resident = resident_blocks(gpu_, block_threads, register_cap(demand_, 0));
    walk.share_out(target_blocks(gpu_, options_, resident, walk.steps(), 1), 1);
    Kernel kernel = walk.kernel();
    kernel.header = "keyed_extract.cuh";
    kernel.name = "keyed_extract";
    kernel.config.emplace_back("flat", flat_);
    add_sizes(kernel);
    kernel.arguments =
        words_of(sf::ExtractArguments<Word>{walk.arguments(), current_.keys, current_.payloads});
    kernel.resident_blocks = resident;
    problem_ = print_problem(info_, {});
    stage_plan_.launches.push_back(assemble(problem_, kernel));
  }

  void sort() {
    constexpr int threads = sf::digit_values;
    constexpr int tile = threads * sf::partition_batch;
    const Size tiles = larger(1, ceil_divide(size_, tile));
    const Size wanted =
        scale_by_grain(std::int64_t{gpu_.multiprocessors} * partition_blocks, -options_.grain);
    const Size share = smaller(ceil_divide(tiles, wanted) * tile, max_share);
    const Size shares = ceil_divide(tiles * tile, share);
    const Word counts = stage_plan_.take_scratch((shares + 1) * sf::digit_values * 8);

    Launch launch;
    launch.entry = "segfold_partition";
    launch.source = fmt::format(
        "#include \"codegen/cuda/kernels/partition.cuh\"\n\n"
        "SF_KERNEL({}, {}, {})(const sf::PartitionArguments<sf::i64> arguments) {{\n"
        "  sf::Partition<sf::Unsigned<{}>, sf::Unsigned<{}>>(arguments).run();\n}}\n",
        launch.entry, threads, partition_blocks, key_bytes_, payload_bytes_);
    launch.threads = threads;
    const auto add = [&](sf::PartitionStep step, int shift, Size blocks) {
      launch.words = words_of(sf::PartitionArguments<Word>{.step = number(static_cast<int>(step)),
                                                           .size = number(size_),
                                                           .share = number(share),
                                                           .shares = number(shares),
                                                           .shift = number(shift),
                                                           .keys = current_.keys,
                                                           .payloads = current_.payloads,
                                                           .moved_keys = spare_.keys,
                                                           .moved_payloads = spare_.payloads,
                                                           .counts = counts,
                                                           .bins = number(bins_),
                                                           .offsets = offsets_});
      launch.blocks = blocks;
      launch.shared_bytes =
          sf::partition_tile_offset +
          (step == sf::PartitionStep::scatter ? tile * (key_bytes_ + payload_bytes_) : 0);
      stage_plan_.launches.push_back(launch);
    };

    const int bits = bit_width(bins_ - 1);
    for (int shift = 0; shift < bits; shift += sf::digit_bits) {
      add(sf::PartitionStep::count, shift, shares);
      add(sf::PartitionStep::scan, shift, sf::digit_values);
      add(sf::PartitionStep::scatter, shift, shares);
      std::swap(current_, spare_);
    }
    add(sf::PartitionStep::find_offsets, 0, ceil_divide(bins_ + 1, threads));
    stage_plan_.reason = fmt::format("a stable sort of {} by {} bits of key, then ",
                                     by_value_ ? "values" : "positions", bits);
  }

  /// Those that `Sorted` of kernels/keyed_sorted.cuh expects.
  void add_sorted_words() {
    std::vector<Word>& words = problem_.words;
    const std::vector<Size>& extents = info_.layout.segment_extents;
    words.insert(words.end(), {offsets_, number(0), number(size_), current_.payloads});
    words.insert(words.end(), extents.size() + 1, number(0));
    words.insert(words.end(), 2, number(0));
    Size stride = info_.layout.column_count();
    for (std::size_t kept = 1; kept < extents.size(); ++kept)
      words.push_back(number(stride /= extents[kept]));
    words.push_back(number(0));
  }

  void reduce() {
    RaggedPass pass{.segments = bins_,
                    .elements = size_,
                    .columns = info_.layout.column_count() / sorted_columns_,
                    .demand = demand_,
                    .flat = flat_};
    pass.demand.input_bytes =
        by_value_ ? payload_bytes_ : std::max(payload_bytes_, demand_.input_bytes);
    pass.demand.item_bytes = pass.demand.local_bytes = demand_.state_bytes;
    pass.by_rows = pass.columns > 1 || !suits_warps(pass.demand);
    pass.vector = pass.by_rows ? 1 : vector_bytes / payload_bytes_;
    add_sorted_words();
    for (Kernel& kernel : plan_ragged_pass(pass, gpu_, options_, stage_plan_)) {
      kernel.header = "keyed_sorted.cuh";
      kernel.name = pass.by_rows ? "sorted_rows" : "sorted_runs";
      add_sizes(kernel);
      stage_plan_.launches.push_back(assemble(problem_, kernel));
    }
  }

  StageInfo& info_;
  const Gpu& gpu_;
  const Options& options_;
  const Demand demand_;
  bool flat_;
  bool by_value_;
  Size sorted_columns_;
  Size size_;
  Size bins_;
  int key_bytes_;
  int payload_bytes_;
  Arrays current_;
  Arrays spare_;
  Word offsets_;
  Problem problem_;
  StagePlan stage_plan_;
};

}  // namespace

StagePlan plan_keyed_sort(StageInfo& info, const Gpu& gpu, const Options& options) {
  return SortPlanner(info, gpu, options).run();
}

}  // namespace segfold::codegen::cuda
