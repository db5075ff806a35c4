// Keyed, in private bins: each owner folds its part, in order, into bins of its own in shared
// memory. A block folds its owners' bins in order, and a second launch those of the blocks.
//
// Config: that of keyed_walk.cuh, and `key_bits`, which are enough to tell the bins apart.
#pragma once

#include "codegen/cuda/kernels/collective.cuh"
#include "codegen/cuda/kernels/keyed_walk.cuh"

namespace sf {

template <class Problem, class Config>
class PrivateBins {
 public:
  using Phase = PhaseOf<Problem, 0>;
  using State = StateOf<Phase>;

  SF_DEVICE explicit PrivateBins(Thread<Problem>& thread) : thread_(thread) {}

  SF_DEVICE void run() {
    if (arguments_.finishes) return fold_blocks();
    for (u32 slot = thread_index(); slot < bins_ * owners; slot += Config::threads) {
      store_record(Shared{}, slot * state_bytes, thread_.template identity<Phase>());
    }
    sync_block();
    walk_.for_each_step([&](const auto& items) {
      if constexpr (Config::lanes > 1 && Phase::commutative) {
        if (has_one_key(items)) return add_to_one_bin(items);
      }
      unrolled<Config::count>([&](int i) {
        const State state = thread_.template lift<Phase>(items.at[i], items.position(i));
        if constexpr (Config::lanes > 1) {
          add_lanes(u32(items.at[i].key), state, items.is_real(i));
        } else if (items.is_real(i)) {
          add(u32(items.at[i].key), state);
        }
      });
    });
    sync_block();
    fold_owners();
  }

 private:
  static constexpr int owners = Config::threads / Config::lanes;
  static constexpr int state_bytes = record_bytes<State>;
  using Items = typename KeyedWalk<Problem, Config>::Items;

  /// Where threads are owners, each keeps to banks of its own.
  SF_DEVICE u32 address(u32 owner, u32 bin) const {
    return (Config::lanes == 1 ? bin * owners + owner : owner * bins_ + bin) * state_bytes;
  }

  SF_DEVICE void add(u32 key, const State& state) const {
    const u32 bin = address(thread_index() / Config::lanes, key);
    store_record(Shared{}, bin,
                 thread_.template combine<Phase>(load_record<State>(Shared{}, bin), state));
  }

  /// Lanes with equal keys form a list, which halves in each round. Its first lane adds the result.
  SF_DEVICE void add_lanes(u32 key, State state, bool is_real) const {
    const u32 real = ballot(is_real);
    const u32 equal = lanes_with_key<Config::key_bits>(key) & (is_real ? real : 0);
    int next = lowest_set_bit(equal & ~lanes_before() << 1);
    SF_NO_UNROLL while (ballot(next >= 0) != 0) {
      const int source = next < 0 ? lane_index() : next;
      const State right = shuffle(state, source);
      if (next >= 0) state = thread_.template combine<Phase>(state, right);
      next = shuffle(next, source);
    }
    if (is_real && (equal & lanes_before()) == 0) add(key, state);
    sync_warp();
  }

  SF_DEVICE static bool has_one_key(const Items& items) {
    const auto key = shuffle(items.at[0].key, 0);
    bool is_alike = items.batch.is_whole();
    unrolled<Config::count>([&](int i) { is_alike &= items.at[i].key == key; });
    return ballot(is_alike) == all_lanes;
  }

  SF_DEVICE void add_to_one_bin(const Items& items) const {
    Chunk<Phase> chunk;
    unrolled<Config::count>(
        [&](int i) { chunk.add(thread_, items.at[i], items.batch.offset(i), i == 0); });
    const State state = reduce_lanes<Phase>(thread_, chunk.close(thread_, items.first), warp_size);
    if (lane_index() == 0) add(u32(items.at[0].key), state);
    sync_warp();
  }

  SF_DEVICE u64 partials(i64 bin, i64 column) const {
    return arguments_.results +
           (bin * arguments_.walk.columns + column) * arguments_.groups * state_bytes;
  }

  SF_DEVICE void fold_owners() {
    for (u32 cell = thread_index(); cell < bins_ * walk_.width; cell += Config::threads) {
      const u32 bin = cell / walk_.width;
      const u32 owner = cell % walk_.width;
      const i64 column = walk_.first_column + owner;
      if (column >= arguments_.walk.columns) continue;
      State state = load_record<State>(Shared{}, address(owner, bin));
      SF_NO_UNROLL for (int part = 1; part < walk_.parts; ++part) {
        state = thread_.template combine<Phase>(
            state, load_record<State>(Shared{}, address(part * walk_.width + owner, bin)));
      }
      if (arguments_.groups == 1) {
        finish_bin(thread_, bin, column, state);
      } else {
        store_record(Global{}, partials(bin, column) + walk_.group * state_bytes, state);
      }
    }
  }

  /// A warp for each column of each bin.
  SF_DEVICE void fold_blocks() {
    const u64 cell = u64(block_index()) * (Config::threads / warp_size) + warp_index();
    const i64 bin = cell / arguments_.walk.columns;
    const i64 column = cell - bin * arguments_.walk.columns;
    if (bin >= bins_) return;
    const int groups = int(arguments_.groups);
    const int each = (groups + warp_size - 1) / warp_size;
    const int own = lane_index() * each;
    State state = fold_partials<Phase>(thread_, partials(bin, column), state_bytes, own,
                                       minimum(own + each, groups));
    state = reduce_lanes<Phase>(thread_, state, warp_size);
    if (lane_index() == 0) finish_bin(thread_, bin, column, state);
  }

  Thread<Problem>& thread_;
  const KeyedArguments<i64> arguments_ = thread_.template arguments<KeyedArguments<i64>>();
  const u32 bins_ = u32(thread_.space.segment_extent(0));
  KeyedWalk<Problem, Config> walk_{thread_, arguments_.walk};
};

template <class Problem, class Config>
SF_DEVICE void keyed_private(const u64* words) {
  Thread<Problem> thread(words);
  PrivateBins<Problem, Config>(thread).run();
}

}  // namespace sf
