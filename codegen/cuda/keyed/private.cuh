// Keyed, by privatisation: each worker folds its partition, in order, into bins of its own in
// shared memory. A block folds its workers' bins in order, and a second launch those of the blocks.
#pragma once

#include "codegen/cuda/keyed/reader.cuh"

namespace sf {

template <class Problem, class Config>
class PrivateBins {
 public:
  SF_DEVICE explicit PrivateBins(Thread<Problem>& thread) : thread_(thread) {}

  SF_DEVICE void run() {
    if (arguments_.finishes) return fold_blocks();
    for (u32 entry = thread_index(); entry < bins_ * workers; entry += Config::threads) {
      store_record(Shared{}, entry * state_bytes, thread_.identity());
      if constexpr (Config::lanes > 1) store_shared(meeting_place(entry), 0u);
    }
    sync_block();
    if constexpr (Config::lanes == 1) {
      reader_.for_each_item([&](const auto& item, i64 position) {
        add(u32(item.key), thread_.lift(item, position));
      });
    } else {
      reader_.for_each_tile([&](const Items& items) {
        if constexpr (Phase::commutative) {
          if (has_one_key(items)) return add_to_one_bin(items);
        }
        unrolled<Config::count>([&](int i) {
          add_lanes(u32(items.at[i].key), thread_.lift(items.at[i], items.position(i)),
                    items.held.is_real(i));
        });
      });
    }
    sync_block();
    fold_workers();
  }

 private:
  using Phase = PhaseOf<Problem, 0>;
  using State = StateOf<Phase>;
  using Items = typename Reader<Problem, Config>::Items;
  static constexpr int workers = Config::threads / Config::lanes;
  static constexpr int state_bytes = record_bytes<State>;

  /// Where threads are workers, each keeps to banks of its own.
  SF_DEVICE u32 address(u32 worker, u32 bin) const {
    return (Config::lanes == 1 ? bin * workers + worker : worker * bins_ + bin) * state_bytes;
  }

  SF_DEVICE void add(u32 key, const State& state) const {
    const u32 bin = address(thread_index() / Config::lanes, key);
    store_record(Shared{}, bin, thread_.combine(load_record<State>(Shared{}, bin), state));
  }

  /// After the bins, a word for each, which is 0 between uses.
  SF_DEVICE u32 meeting_place(u32 entry) const {
    return bins_ * workers * state_bytes + entry * sizeof(u32);
  }

  /// Lanes with equal keys form a list, which pointer jumping reduces into its first lane.
  SF_DEVICE void add_lanes(u32 key, State state, bool is_real) const {
    const u32 place = meeting_place(warp_index() * bins_ + key);
    if (is_real) atomic_shared<Atomic::bit_or>(place, 1u << lane_index());
    sync_warp();
    const u32 equal = is_real ? load_shared<u32>(place) : 0;
    sync_warp();
    int next = lowest_set_bit(equal & ~lanes_before() << 1);
    SF_NO_UNROLL while (ballot(next >= 0) != 0) {
      const int source = next < 0 ? lane_index() : next;
      const State right = shuffle(state, source);
      if (next >= 0) state = thread_.combine(state, right);
      next = shuffle(next, source);
    }
    if (is_real && (equal & lanes_before()) == 0) {
      store_shared(place, 0u);
      add(key, state);
    }
    sync_warp();
  }

  /// Such a tile is a plain reduction. Modelled: 3.8 times as fast where all keys are equal.
  SF_DEVICE static bool has_one_key(const Items& items) {
    const auto key = shuffle(items.at[0].key, 0);
    bool is_alike = items.held.is_whole();
    unrolled<Config::count>([&](int i) { is_alike &= items.at[i].key == key; });
    return ballot(is_alike) == all_lanes;
  }

  SF_DEVICE void add_to_one_bin(const Items& items) const {
    Chunk<Phase> chunk;
    unrolled<Config::count>(
        [&](int i) { chunk.add(thread_, items.at[i], items.held.offset(i), i == 0); });
    const State state = warp_reduce(chunk.close(thread_, items.first), thread_.combiner());
    if (lane_index() == 0) add(u32(items.at[0].key), state);
    sync_warp();
  }

  SF_DEVICE u64 partials(i64 bin, i64 column) const {
    return arguments_.partials + (bin * columns_ + column) * blocks_ * state_bytes;
  }

  SF_DEVICE void fold_workers() {
    for (u32 entry = thread_index(); entry < bins_ * reader_.width; entry += Config::threads) {
      const u32 bin = entry / reader_.width;
      const u32 worker = entry % reader_.width;
      const i64 column = reader_.first_column + worker;
      if (column >= columns_) continue;
      State state = load_record<State>(Shared{}, address(worker, bin));
      SF_NO_UNROLL for (int i = 1; i < reader_.partitions; ++i) {
        state = thread_.combine(
            state, load_record<State>(Shared{}, address(i * reader_.width + worker, bin)));
      }
      if (blocks_ == 1) {
        finish_bin(thread_, bin, column, state);
      } else {
        store_record(Global{}, partials(bin, column) + reader_.rank * state_bytes, state);
      }
    }
  }

  /// A warp for each column of each bin.
  SF_DEVICE void fold_blocks() {
    const u64 warp = u64(block_index()) * (Config::threads / warp_size) + warp_index();
    const i64 bin = warp / columns_;
    const i64 column = warp - bin * columns_;
    if (bin >= bins_) return;
    State state = fold_partials<Phase>(thread_, partials(bin, column), state_bytes, blocks_,
                                       lane_index(), (blocks_ + warp_size - 1) / warp_size);
    state = warp_reduce(state, thread_.combiner());
    if (lane_index() == 0) finish_bin(thread_, bin, column, state);
  }

  Thread<Problem>& thread_;
  const BinArguments<i64> arguments_ = arguments_of<BinArguments, Problem>(thread_.space.words);
  const u32 bins_ = u32(thread_.space.segment_extent(0));
  const i64 columns_ = arguments_.reader.columns;
  const int blocks_ = int(arguments_.reader.blocks_per_column);
  Reader<Problem, Config> reader_{thread_, arguments_.reader};
};

template <class Problem, class Config>
SF_DEVICE void keyed_private(const u64* words) {
  Thread<Problem> thread{{words}};
  PrivateBins<Problem, Config>(thread).run();
}

}  // namespace sf
