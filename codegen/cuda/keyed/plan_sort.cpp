// Plans a keyed stage that keeps its order and has too many bins for shared memory: extract the
// keys, sort them stably, and reduce each bin as a ragged segment.
#include <limits>

#include "codegen/cuda/keyed/plan.hpp"
#include "codegen/cuda/ragged/plan.hpp"
#include "codegen/cuda/sort/plan.hpp"

namespace segfold::codegen::cuda {
namespace {

struct Sort {
  Planner& planner;
  const StageInfo& info = planner.info;
  StagePlan& plan = planner.plan;

  /// Rows that share a key are sorted once, unless every column has to be visited anyway.
  bool numbers_columns = info.key_per_column || info.total.writes_elements;
  Size columns = numbers_columns ? info.layout.column_count() : 1;
  Size size = info.layout.segment_length() * columns;
  Size bins = info.layout.segment_extents.front() * columns;
  int key_bytes = info.by_rank ? size_of(info.total.item.members.back())
                  : larger(size, bins) < std::numeric_limits<std::uint32_t>::max() ? 4
                                                                                   : 8;
  /// A value travels with its key where it can, which spares the last pass a random read. Modelled:
  /// 26% for float sums into 65,536 bins.
  bool by_value = columns == info.layout.column_count() && planner.budget.local_bytes <= 8 &&
                  !info.total.uses_positions;
  int payload_bytes = !by_value ? key_bytes : planner.budget.local_bytes <= 4 ? 4 : 8;
  sf::SortArrays<Word> current = take_arrays();
  Word offsets = plan.take_scratch((bins + 1) * key_bytes);

  sf::SortArrays<Word> take_arrays() {
    return {plan.take_scratch(size * key_bytes), plan.take_scratch(size * payload_bytes)};
  }

  Kernel kernel_of(std::string_view header, std::string_view name) const {
    return {header, name, {{"key_bytes", key_bytes}, {"payload_bytes", payload_bytes}}};
  }

  Problem extract() {
    const Reader reader{planner, columns, numbers_columns && info.runs_across, false};
    Kernel kernel = kernel_of("cuda/keyed/extract.cuh", "keyed_extract");
    kernel.config.insert(kernel.config.end(),
                         {{"by_value", by_value}, {"numbers_columns", numbers_columns}});
    kernel.resident_blocks = planner.resident_blocks(planner.budget.registers(0));
    const Size tile_length = reader.block_partitions * reader.lanes * reader.count;
    const Size tiles = ceil_divide(reader.length, tile_length) * reader.panels;
    const Size blocks = planner.target_blocks(kernel.resident_blocks, tiles, 1);
    kernel.arguments =
        words_of(sf::ExtractArguments<Word>{reader.partition(blocks, 1, kernel), current});
    Problem problem = reader.problem();
    planner.launch(problem, kernel);
    return problem;
  }

  void radix_sort() {
    const Type key = info.by_rank     ? info.total.item.members.back()
                     : key_bytes == 4 ? Type::u32
                                      : Type::u64;
    const SortJob job(key, current.keys, size);
    RadixPlanner radix(job, current.payloads, payload_bytes, planner.gpu, plan);
    const int bits = info.by_rank ? 8 * key_bytes : bit_width(bins - 1);
    radix.sort(bits);
    const Word count = !info.by_rank      ? Word{}
                       : info.group_count ? *info.group_count
                                          : plan.take_scratch(8);
    radix.find_offsets(bins, offsets, count, info.group_keys.value_or(Word{}));
    current = radix.arguments.source;
    plan.reason = fmt::format("a stable sort of {} by {} bits of key, then ",
                              by_value ? "values" : "positions", bits);
  }

  void reduce(Problem problem) {
    Budget budget = planner.budget;
    budget.input_bytes = std::max(payload_bytes, by_value ? 0 : budget.input_bytes);
    budget.item_bytes = budget.local_bytes = budget.state_bytes;
    const Size other_columns = info.layout.column_count() / columns;
    const bool by_rows = other_columns > 1 || !suits_warps(budget);
    const RaggedPass pass{.segments = bins,
                          .elements = size,
                          .columns = other_columns,
                          .budget = budget,
                          .by_rows = by_rows,
                          .numbers_columns = numbers_columns,
                          .vector = by_rows ? 1 : vector_bytes / payload_bytes};
    const sf::SortedWords<Word> words{
        .offsets = offsets, .first = number(0), .last = number(size), .payloads = current.payloads};
    std::ranges::copy(words_of(words), std::back_inserter(problem.words));
    Kernel kernel = kernel_of("cuda/keyed/sorted.cuh", by_rows ? "sorted_rows" : "sorted");
    kernel.config.emplace_back("by_value", by_value);
    launch_ragged_pass(planner, pass, problem, kernel);
  }
};

}  // namespace

void plan_keyed_sort(Planner& planner) {
  Sort sort{planner};
  Problem problem = sort.extract();
  sort.radix_sort();
  sort.reduce(std::move(problem));
}

}  // namespace segfold::codegen::cuda
