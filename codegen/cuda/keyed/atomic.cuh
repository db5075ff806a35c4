// Keyed, by atomics. Three things keep equal keys from queueing at one address: a thread folds
// consecutive ones by itself; a block adds to cells in shared memory; and where those do not all
// fit, they are a cache for the first keys to come, among which any frequent key is likely to be.
#pragma once

#include "codegen/cuda/keyed/reader.cuh"
#include "codegen/cuda/primitives/cells.cuh"

namespace sf {

/// A *result* is one column of one bin. An *entry* holds a result's cells in shared memory.
template <class Problem, class Config>
class AtomicBins {
 public:
  SF_DEVICE explicit AtomicBins(Thread<Problem>& thread) : thread_(thread) {}

  SF_DEVICE void run() {
    const bool is_second_launch = arguments_.finishes != 0;
    if (!is_second_launch) {
      // A thread clears the entries that it has emptied, so passes need no barrier between them.
      do {
        clear_entries();
        sync_block();
        add_elements();
        sync_block();
        empty_entries();
      } while (Config::has_passes && (first_bin_ += pass_bins_) < bins_);
      if (arguments_.counter == 0 || !block_arrives_last(arguments_.counter, block_count())) return;
    }
    const u64 blocks = is_second_launch ? block_count() : 1;
    const u64 block = is_second_launch ? block_index() : 0;
    for (u64 result = block * Config::threads + thread_index(); result < global_.count;
         result += blocks * Config::threads) {
      const State identity = thread_.identity();
      finish_bin(thread_, u32(result) / columns_, u32(result) % columns_,
                 thread_.combine(identity, global_.take(u32(result), identity)));
    }
  }

 private:
  using Phase = PhaseOf<Problem, 0>;
  using State = StateOf<Phase>;
  static constexpr bool cached = Config::cache_entries > 0;

  SF_DEVICE void clear_entries() const {
    State unused;
    for (u32 entry = thread_index(); entry < shared_.count; entry += Config::threads) {
      if constexpr (cached) store_shared(entry * sizeof(u32), 0u);
      shared_.for_each(unused, [&]<class Cell>(Cell, int offset, auto&) {
        store_shared(shared_.template address<Cell>(offset, entry), typename Cell::Bits(0));
      });
    }
  }

  SF_DEVICE void add(u32 key, const State& state) const {
    if (Config::has_passes && key - first_bin_ >= pass_bins_) return;
    u32 entry = (key - first_bin_) * reader_.width + reader_.own_column;
    if constexpr (cached) {
      // Knuth's multiplier spreads keys that differ in their high bits only.
      const u32 result = key * columns_ + u32(reader_.column());
      entry = multiply_high(result * 2654435761u, shared_.count);
      const u32 tag = compare_exchange_shared(entry * sizeof(u32), 0u, result + 1);
      if (tag != 0 && tag != result + 1) return global_.add(result, state);
    }
    shared_.add(entry, state);
  }

  SF_DEVICE void add_elements() {
    constexpr u32 no_key = ~0u;
    u32 last_key = no_key;
    State pending = thread_.identity();
    reader_.for_each_item([&](const auto& item, i64 position) {
      const u32 key = u32(item.key);
      const State state = thread_.lift(item, position);
      if (key != last_key && last_key != no_key) add(last_key, pending);
      pending = key == last_key ? thread_.combine(pending, state) : state;
      last_key = key;
    });
    if (last_key != no_key) add(last_key, pending);
  }

  SF_DEVICE void empty_entries() const {
    State unused;
    for (u32 entry = thread_index(); entry < shared_.count; entry += Config::threads) {
      const u32 result = cached ? load_shared<u32>(entry * sizeof(u32)) - 1
                                : (first_bin_ + entry / reader_.width) * columns_ +
                                      u32(reader_.first_column) + entry % reader_.width;
      shared_.for_each(unused, [&]<class Cell>(Cell, int offset, auto&) {
        const auto bits =
            load_shared<typename Cell::Bits>(shared_.template address<Cell>(offset, entry));
        if (bits != 0) Cell::merge(global_.template address<Cell>(offset, result), bits);
      });
    }
  }

  Thread<Problem>& thread_;
  const BinArguments<i64> arguments_ = arguments_of<BinArguments, Problem>(thread_.space.words);
  Reader<Problem, Config> reader_{thread_, arguments_.reader};
  const u32 bins_ = u32(thread_.space.segment_extent(0));
  /// Of the bins that shared memory holds in this pass over the elements.
  u32 first_bin_ = 0;
  const u32 pass_bins_ = u32(arguments_.pass_bins);
  const u32 columns_ = u32(arguments_.reader.columns);
  const Cells<Phase, u64> global_{u64(arguments_.partials), u32(bins_* columns_)};
  const Cells<Phase, u32> shared_{tag_bytes(Config::cache_entries),
                                  cached ? Config::cache_entries : u32(pass_bins_* reader_.width)};
};

template <class Problem, class Config>
SF_DEVICE void keyed_atomic(const u64* words) {
  Thread<Problem> thread{{words}};
  AtomicBins<Problem, Config>(thread).run();
}

}  // namespace sf
