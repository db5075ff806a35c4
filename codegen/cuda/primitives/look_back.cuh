// Gives each partition of a scan the state of those before it, in the same launch.
//
// It is the decoupled look-back of Merrill and Garland, "Single-pass Parallel Prefix Scan with
// Decoupled Look-back" (2016), over a tree of fixed shape, so that floats keep their bits.
// Partitions are the leaves, and a node's last child publishes it. A prefix is made of the earlier
// siblings at each level, so no chain of waits is longer than the tree is high. Blocks are numbered
// by tickets, and so wait only for blocks that have started.
#pragma once

#include "codegen/cuda/primitives/running.cuh"

namespace sf {

/// A memory space whose reads wait for the write. Each word travels with a flag, in one 64-bit
/// access, and so needs no fence.
struct Published {
  u64 base;

  template <class T>
  SF_DEVICE T read(u64 offset) const {
    u32 words[sizeof(T) / 4];
    for (bool is_ready = false; !is_ready;) {
      is_ready = true;
      unrolled<sizeof(T) / 4>([&](int i) {
        const u64 flagged = load_relaxed(address(offset, i));
        words[i] = u32(flagged);
        is_ready &= flagged >> 32 != 0;
      });
    }
    T value;
    memcpy(&value, words, sizeof(T));
    return value;
  }

  template <class T>
  SF_DEVICE void write(u64 offset, const T& value) const {
    u32 words[sizeof(T) / 4];
    memcpy(words, &value, sizeof(T));
    unrolled<sizeof(T) / 4>(
        [&](int i) { store_relaxed(address(offset, i), u64(1) << 32 | words[i]); });
  }

  SF_DEVICE u64 address(u64 offset, int word) const { return base + 2 * offset + 8 * word; }
};

/// The block that this one acts as, or -1 if the launch only clears. It uses a word of shared
/// memory, which is free again on return.
template <template <class> class Arguments, class Problem>
SF_DEVICE int take_ticket(const u64* words) {
  if constexpr (Scans<PhaseOf<Problem, 0>>) {
    // A copy: NVRTC 13.0 may hang on an atomic whose address is in the kernel's own object.
    const auto arguments = arguments_of<Arguments, Problem>(words).look_back;
    if (arguments.clears) {
      const i64 offset = (i64(block_index()) * blockDim.x + thread_index()) * vector_bytes;
      if (offset < arguments.bytes) store(arguments.address + offset, Several<u32, 4>{});
      return -1;
    }
    if (arguments.partitions > 1) {
      if (thread_index() == 0) store_shared(0, atomic<Atomic::add>(arguments.address, 1u));
      sync_block();
      const int ticket = load_shared<int>(0);
      sync_block();
      return ticket;
    }
  }
  return block_index();
}

/// The state of the partitions from `first` up to `partition`, in the first of an aligned group of
/// `lanes`. The whole warp calls it for one partition, unless `lanes` is 1.
///
/// `total` is that of the partition's last segment, in that lane. If that segment does not start
/// in it, it `continues` the one that starts in `first`.
template <class Scan, int lanes>
SF_DEVICE StateOf<Scan> look_back(const auto& thread, const LookBackArguments<i64>& arguments,
                                  i64 tree, u32 partition, StateOf<Scan> total, u32 first = 0,
                                  bool continues = true) {
  using State = StateOf<Scan>;
  constexpr u32 radix = look_back_radix(lanes);
  const Published memory{u64(arguments.address) + ticket_bytes};
  const u32 rank = lane_index() & (lanes - 1);
  State before = thread.template identity<Scan>();
  u64 level = tree * arguments.nodes;
  u32 last = u32(arguments.partitions) - 1;
  bool publishes = true;
  SF_NO_UNROLL for (u32 node = partition; last > 0 && (publishes || node > first);) {
    if (publishes && rank == 0) store_record(memory, (level + node) * record_bytes<State>, total);
    State siblings = thread.template identity<Scan>();
    SF_NO_UNROLL for (u32 i = 0; i < radix / lanes; ++i) {
      const u32 sibling = node / radix * radix + rank * (radix / lanes) + i;
      if (sibling < first || sibling >= node) continue;
      const State state = load_record<State>(memory, (level + sibling) * record_bytes<State>);
      siblings = radix == lanes ? state : thread.template combine<Scan>(siblings, state);
    }
    siblings = warp_reduce(siblings, thread.template combiner<Scan>(), lanes);
    before = thread.template combine<Scan>(siblings, before);
    publishes &= node % radix == radix - 1;
    if (publishes && continues) total = thread.template combine<Scan>(siblings, total);
    level += last + 1;
    node /= radix;
    first /= radix;
    last /= radix;
  }
  return before;
}

}  // namespace sf
