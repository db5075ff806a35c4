// Keyed, by atomics. Three things keep equal keys from queueing at one address: a thread folds a
// run of them by itself; a block adds to cells in shared memory; and where those do not all fit,
// the first keys to come take them, among which any frequent key is likely to be.
//
// Config: that of keyed_walk.cuh; `cached` if shared memory has `slots` cells that any key may
// take.
#pragma once

#include "codegen/cuda/kernels/collective.cuh"
#include "codegen/cuda/kernels/exact.cuh"
#include "codegen/cuda/kernels/keyed_walk.cuh"

namespace sf {

template <class Problem, class Config>
class AtomicBins {
 public:
  using Phase = PhaseOf<Problem, 0>;
  using State = StateOf<Phase>;

  SF_DEVICE explicit AtomicBins(Thread<Problem>& thread) : thread_(thread) {}

  SF_DEVICE void run() {
    const bool is_second_launch = arguments_.finishes != 0;
    if (!is_second_launch) {
      clear_slots();
      sync_block();
      add_elements();
      sync_block();
      empty_slots();
      if (arguments_.counter == 0 || !arrives_last(arguments_.counter, block_count())) return;
    }
    const u64 blocks = is_second_launch ? block_count() : 1;
    const u64 block = is_second_launch ? block_index() : 0;
    for (u64 cell = block * Config::threads + thread_index(); cell < cells_;
         cell += blocks * Config::threads) {
      finish(u32(cell));
    }
  }

 private:
  /// Calls `f(Cell{}, offset, member)`. Each member has an array of cells, and the offset of that
  /// array is `offset` times their number, rounded up to keep 8-byte cells aligned.
  template <class F>
  SF_DEVICE static void for_each_member(State& state, F f) {
    int offset = 0;
    Phase::operators(
        [&]<class Op, class T>(Op, T& member) {
          f(Cell<Op::value, T>{}, offset, member);
          offset += sizeof(typename Cell<Op::value, T>::Bits);
        },
        state);
  }

  template <class Cell>
  SF_DEVICE u64 global_address(int offset, u32 cell) const {
    return arguments_.results + offset * ((cells_ + 1ull) & ~1ull) +
           cell * u64(sizeof(typename Cell::Bits));
  }
  /// After the tags, which hold one more than the cell that has taken each slot.
  template <class Cell>
  SF_DEVICE u32 shared_address(int offset, u32 slot) const {
    const u32 tag_bytes = Config::cached ? sizeof(u32) : 0;
    return (tag_bytes + offset) * ((slots_ + 1) & ~1u) + slot * u32(sizeof(typename Cell::Bits));
  }

  SF_DEVICE void clear_slots() const {
    State unused;
    for (u32 slot = thread_index(); slot < slots_; slot += Config::threads) {
      if constexpr (Config::cached) store_shared(slot * sizeof(u32), 0u);
      for_each_member(unused, [&]<class Cell>(Cell, int offset, auto&) {
        store_shared(shared_address<Cell>(offset, slot), typename Cell::Bits(0));
      });
    }
  }

  SF_DEVICE void add(u32 key, State state) const {
    u32 slot = key * walk_.width + walk_.own_column;
    if constexpr (Config::cached) {
      // Knuth's multiplier spreads keys that differ in their high bits only.
      const u32 cell = key * columns_ + u32(walk_.column());
      slot = multiply_high(cell * 2654435761u, slots_);
      const u32 tag = compare_exchange_shared(slot * sizeof(u32), 0u, cell + 1);
      if (tag != 0 && tag != cell + 1) {
        return for_each_member(state, [&]<class Cell>(Cell, int offset, auto& member) {
          Cell::apply(global_address<Cell>(offset, cell), member);
        });
      }
    }
    for_each_member(state, [&]<class Cell>(Cell, int offset, auto& member) {
      Cell::apply(shared_address<Cell>(offset, slot), member);
    });
  }

  SF_DEVICE void add_elements() {
    constexpr u32 no_key = ~0u;
    u32 run_key = no_key;
    State run = thread_.template identity<Phase>();
    walk_.for_each_step([&](const auto& items) {
      unrolled<Config::count>([&](int i) {
        if (!items.is_real(i)) return;
        const u32 key = u32(items.at[i].key);
        const State state = thread_.template lift<Phase>(items.at[i], items.position(i));
        if (key != run_key && run_key != no_key) add(run_key, run);
        run = key == run_key ? thread_.template combine<Phase>(run, state) : state;
        run_key = key;
      });
    });
    if (run_key != no_key) add(run_key, run);
  }

  SF_DEVICE void empty_slots() const {
    State unused;
    for (u32 slot = thread_index(); slot < slots_; slot += Config::threads) {
      const u32 cell = Config::cached ? load_shared<u32>(slot * sizeof(u32)) - 1
                                      : slot / walk_.width * columns_ + u32(walk_.first_column) +
                                            slot % walk_.width;
      for_each_member(unused, [&]<class Cell>(Cell, int offset, auto&) {
        const auto bits = load_shared<typename Cell::Bits>(shared_address<Cell>(offset, slot));
        if (bits != 0) Cell::merge(global_address<Cell>(offset, cell), bits);
      });
    }
  }

  SF_DEVICE void finish(u32 cell) {
    const State identity = thread_.template identity<Phase>();
    State state = identity;
    for_each_member(state, [&]<class Cell>(Cell, int offset, auto& member) {
      member = Cell::take_or(global_address<Cell>(offset, cell), member);
    });
    finish_bin(thread_, cell / columns_, cell % columns_,
               thread_.template combine<Phase>(identity, state));
  }

  /// Not a member: with `walk_`, this object would point into itself, and NVRTC 13.0 then hangs.
  Thread<Problem>& thread_;
  const KeyedArguments<i64> arguments_ = thread_.template arguments<KeyedArguments<i64>>();
  KeyedWalk<Problem, Config> walk_{thread_, arguments_.walk};
  const u32 bins_ = u32(thread_.space.segment_extent(0));
  const u32 columns_ = u32(arguments_.walk.columns);
  const u32 cells_ = bins_ * columns_;
  const u32 slots_ = Config::cached ? Config::slots : bins_ * walk_.width;
};

template <class Problem, class Config>
SF_DEVICE void keyed_atomic(const u64* words) {
  Thread<Problem> thread(words);
  AtomicBins<Problem, Config>(thread).run();
}

}  // namespace sf
