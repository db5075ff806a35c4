// The host never reads the offsets, so one plan serves every distribution of lengths.
#include <fmt/format.h>

#include "codegen/cpu/sort/arguments.hpp"
#include "codegen/cpu/tuning.hpp"
#include "codegen/sort_job.hpp"

namespace segfold::codegen::cpu {

std::string plan_sort(const SortJob& job, const Cpu& cpu, const Options& options, StagePlan& plan) {
  namespace tuning = sf::tuning;
  const auto scaled = [&](int amount) { return amount * (1 << (options.grain + 2)) / 4; };
  const Size copies = job.rows.copies.offset;
  const Size path = job.length() + job.rows.segments.offset * sf::segment_weight;
  const Size tile =
      larger(path * copies / tuning::most_sort_tiles, scaled(tuning::least_sort_tile));
  const Size tiles = SortJob::has(job.rows.offsets) ? ceil_divide(path, tile) : 1;
  const Size copies_per_task = ceil_divide(tile, path);
  const Size piece =
      larger(ceil_divide(job.total(), tuning::most_pieces), scaled(tuning::least_piece));
  const bool has_pieces = job.length() > piece;
  const Size capacity = has_pieces ? 2 * piece : round_up(job.length(), 16);
  const int item_bytes = job.word_bytes() * (SortJob::has(job.rows.positions) ? 2 : 1);

  sf::SortTasks<Word> tasks{};
  tasks.rows = job.rows;
  tasks.copies_per_task = number(copies_per_task);
  tasks.tiles_per_copy = number(tiles);
  tasks.tile_size = number(tile);
  tasks.piece_length = number(piece);
  tasks.capacity = number(round_up(capacity, 16));
  const Size most_pieces = 2 * job.total() / piece;
  if (has_pieces) {
    const Size bytes = sf::piece_header_bytes + round_up(8 * (job.length() / piece + 2), 64);
    const Size items = round_up(job.total() + most_pieces * (tuning::most_pieces + 17), 16);
    tasks.pieces = plan.take_scratch(sf::piece_header_bytes + most_pieces * bytes);
    tasks.piece_bytes = number(bytes);
    tasks.most_pieces = number(most_pieces);
    tasks.items = plan.take_scratch((items + sf::spare_items) * item_bytes);
    tasks.most_items = number(items);
  }

  Kernel kernel = job.kernel("cpu/sort/kernel.hpp", "sort");
  kernel.threads = cpu.vector_bytes / job.word_bytes();
  kernel.shared_bytes = 2 * (tasks.capacity.offset + sf::spare_items) * item_bytes;
  const auto launch = [&](sf::SortPass pass, Size count) {
    tasks.pass = number(int(pass));
    kernel.arguments = words_of(tasks);
    kernel.blocks = count;
    Launch& added = plan.launches.emplace_back(
        build_launch({}, kernel, fmt::format("#define SF_VECTOR_BYTES {}\n", cpu.vector_bytes)));
    added.source +=
        "SF_KERNEL void segfold_sort(const sf::u64* words, sf::i64 task, void* workspace) {\n"
        "  sf::sort<Config>(words, task, workspace);\n}\n";
  };
  if (has_pieces) launch(sf::SortPass::clear, 1);
  launch(sf::SortPass::rows, ceil_divide(copies, copies_per_task) * tiles);
  if (!has_pieces)
    return "networks for the shortest rows, and quicksort in the cache for the others";
  launch(sf::SortPass::pieces, most_pieces);
  launch(sf::SortPass::buckets, most_pieces);
  if (is_float(job.type) || job.window() == sf::SortWindow::quantile)
    launch(sf::SortPass::finish, most_pieces);
  return fmt::format(
      "networks or quicksort for rows of up to {} keys, and a sample sort for longer ones", piece);
}

}  // namespace segfold::codegen::cpu
