#include "src/simulator/processor.hpp"

#include <algorithm>
#include <cfenv>
#include <numeric>

#include "ir/fail.hpp"

namespace segfold::simulator {
namespace {

/// A spin has failed once every warp could have polled this often, and none has done anything else.
constexpr std::int64_t max_polls_per_warp = 1 << 12;
/// Blocks start about this many turns apart, so that they do not meet just by starting together.
constexpr int turns_between_starts = 8;
/// Unless they are a cluster.
constexpr int resident_blocks = 4;

}  // namespace

Processor::Processor(GlobalMemory& memory) : Machine(memory) {
  for (int slot = 0; slot < slots; ++slot) blocks_.emplace_back(*this, slot);
}

void Processor::run(const Grid& launched) {
  grid = &launched;
  idle_polls = 0;
  ordering.start_launch();
  global.start_launch(launched.device, ordering);

  std::fenv_t host_mode;
  std::fegetenv(&host_mode);
  std::fesetenv(FE_DFL_ENV);
  std::string violation;
  try {
    launched.cluster_blocks > 1 ? run_clusters() : run_blocks();
  } catch (const std::exception& error) {
    violation = error.what();
  }
  std::fesetenv(&host_mode);

  for (Block& block : blocks_) block.vacate();
  if (traffic) traffic->end_launch();
  if (violation.empty()) return;
  fail("{}, in the kernel {}, block {} of {}, thread {}, at {}", violation, launched.name,
       blocks_[slot_of(thread)].index(), launched.blocks, thread % max_block_threads,
       launched.image->describe(instruction));
}

void Processor::run_clusters() {
  const int size = grid->cluster_blocks;
  std::vector<int> clusters(grid->blocks / size);
  std::iota(clusters.begin(), clusters.end(), 0);
  std::ranges::shuffle(clusters, schedule);
  for (const int cluster : clusters) {
    ordering.start_cluster();
    for (int rank = 0; rank < size; ++rank) blocks_[rank].start(cluster * size + rank);
    while (const auto resident = std::ranges::count_if(blocks_, &Block::is_resident)) {
      Block& block = blocks_[schedule() % size];
      if (block.is_resident() && !block.waits_for_cluster()) block.advance();
      if (idle_polls > max_polls_per_warp * size * grid->threads) fail("a spin within a cluster");
      if (std::ranges::count_if(blocks_, &Block::waits_for_cluster) < resident) continue;
      if (resident < size) fail("a divergent barrier: a block of the cluster has ended without it");
      ordering.cluster_barrier();
      for (int rank = 0; rank < size; ++rank) blocks_[rank].release_barrier();
    }
  }
}

void Processor::run_blocks() {
  std::vector<int> unstarted(grid->blocks);
  std::iota(unstarted.begin(), unstarted.end(), 0);
  std::ranges::shuffle(unstarted, schedule);
  const std::int64_t max_polls =
      max_polls_per_warp * resident_blocks * (grid->threads / warp_size + 1);

  std::vector<Block*> candidates;
  while (true) {
    // A card need not start a block until another has ended. So while one waits, only those run
    // that it could know to have started: the ones that have changed a word by an atomic.
    const bool some_block_waits = std::ranges::any_of(blocks_, &Block::spins);
    const auto vacant = std::ranges::find(blocks_, false, &Block::is_resident);
    if (!unstarted.empty() && vacant - blocks_.begin() < resident_blocks && !some_block_waits &&
        (schedule() % turns_between_starts == 0 ||
         std::ranges::none_of(blocks_, &Block::is_resident))) {
      vacant->start(unstarted.back());
      unstarted.pop_back();
    }
    candidates.clear();
    for (Block& block : blocks_) {
      if (block.is_resident() && (!some_block_waits || block.spins() || block.has_signalled())) {
        candidates.push_back(&block);
      }
    }
    if (candidates.empty()) return;
    const std::int64_t polls = idle_polls;
    candidates[schedule() % candidates.size()]->advance();
    if (idle_polls > std::max(polls, max_polls)) {
      fail("a spin on another block, which may not have started, or on nothing");
    }
  }
}

}  // namespace segfold::simulator
