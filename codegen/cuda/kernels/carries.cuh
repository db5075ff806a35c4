// Finishes the segments that cross from one part of the path to the next.
//
// A stretch of the path leaves a *head*, its share of the first segment that ends in it, and a
// *tail*, its share of the segment that is open at its end. 32 stretches merge into one: every head
// but the first completes a segment. So parts are the leaves of a tree with a fixed shape, which
// keeps operand order and the bits of the result. Whichever child arrives last merges a node.
#pragma once

#include "codegen/cuda/kernels/merge_path.cuh"

namespace sf {

/// Folds each lane's state with those before it, back to the nearest lane in `starts`.
template <class Phase, class Problem>
SF_DEVICE StateOf<Phase> scan_lanes(const Thread<Problem>& thread, StateOf<Phase> state,
                                    u32 starts) {
  const int reach = lane_index() - highest_set_bit((starts | 1) & (2 * lanes_before() + 1));
  SF_NO_UNROLL for (int distance = 1; ballot(reach >= distance) != 0; distance *= 2) {
    const auto left = shuffle_up(state, distance);
    if (reach >= distance) state = thread.template combine<Phase>(left, state);
  }
  return state;
}

/// The tree of one column or, with `by_rows`, of `Config::vector` adjacent ones. Those are merged
/// by a later launch than the one that puts the parts.
template <class Problem, class Config, bool by_rows>
class Carries {
 public:
  using Phase = PhaseOf<Problem, 0>;
  using State = StateOf<Phase>;
  static constexpr int width = by_rows ? Config::vector : 1;

  SF_DEVICE Carries(Path<Problem, Config>& path, i64 column)
      : path_(path), tree_(u64(column) / width), trees_(u64(path.arguments.columns) / width) {}

  SF_DEVICE void put_head(i64 node, const State* heads) const {
    unrolled<width>([&](int i) { store_record(Global{}, head_address(node, i), heads[i]); });
  }
  /// `head_segment` is negative if no segment ends in the node.
  SF_DEVICE void put_tail(i64 node, const State* tails, i64 head_segment) const {
    unrolled<width>([&](int i) { store_record(Global{}, tail_address(node, i), tails[i]); });
    store(segment_address(node), head_segment);
  }

  /// Whether this warp is the last to have put one of the parts of a group of 32.
  SF_DEVICE bool completes(i64 group) const { return completes(0, path_.arguments.parts, group); }

  /// Merges a complete group of parts, and then each node that this completes. For a whole warp.
  SF_DEVICE void merge(i64 group) const {
    const Thread<Problem>& thread = path_.thread;
    const int lane = lane_index();
    i64 level = 0;  // its first node
    i64 nodes = path_.arguments.parts;
    while (true) {
      const Nodes memory{by_rows && level == 0};
      const i64 child = level + group * warp_size + lane;
      const bool is_real = group * warp_size + lane < nodes;
      const i64 segment = is_real ? memory.template read<i64>(segment_address(child)) : -1;
      State tails[width];
      unrolled<width>([&](int i) {
        tails[i] = thread.template identity<Phase>();
        if (is_real) tails[i] = load_record<State>(memory, tail_address(child, i));
      });
      const u32 ending = ballot(segment >= 0);
      const int first_ending = maximum(lowest_set_bit(ending), 0);
      State heads[width];
      unrolled<width>([&](int i) {
        tails[i] = scan_lanes<Phase>(thread, tails[i], ending);
        const State before = shuffle_up(tails[i], 1);
        if (segment < 0) return;
        heads[i] = load_record<State>(memory, head_address(child, i));
        if (lane > 0) heads[i] = thread.template combine<Phase>(before, heads[i]);
      });

      const bool is_root = nodes <= warp_size;
      const i64 parent = level + nodes + group;
      if (segment >= 0) {
        if (!is_root && lane == first_ending) {
          put_head(parent, heads);
        } else {
          path_.template finish<width>(segment, tree_ * width, heads);
        }
      }
      if (is_root) return;
      const i64 head_segment = shuffle(segment, first_ending);
      if (lane == warp_size - 1) put_tail(parent, tails, head_segment);

      level += nodes;
      nodes = (nodes + warp_size - 1) / warp_size;
      group /= warp_size;
      if (!completes(level, nodes, group)) return;
    }
  }

 private:
  /// What an earlier launch left comes through L1, where the warps of neighbouring trees share it.
  struct Nodes {
    bool are_settled;

    template <class T>
    SF_DEVICE T read(u64 address) const {
      return are_settled ? load_cached<T>(address) : load_coherent<T>(address);
    }
  };

  // Heads, tails and segments each have an array.
  SF_DEVICE u64 head_address(i64 node, int i) const {
    return array(0) + place(node, i, width) * record_bytes<State>;
  }
  SF_DEVICE u64 tail_address(i64 node, int i) const {
    return array(record_bytes<State>) + place(node, i, width) * record_bytes<State>;
  }
  SF_DEVICE u64 segment_address(i64 node) const {
    return array(path_.arguments.node_bytes - sizeof(i64)) + place(node, 0, 1) * sizeof(i64);
  }
  SF_DEVICE u64 array(i64 offset_in_node) const {
    const auto& arguments = path_.arguments;
    return arguments.carries + offset_in_node * arguments.columns * arguments.tree_nodes;
  }
  /// Of a node's entry `i` of `count`. What neighbouring lanes move lies side by side: the trees of
  /// a part, or the nodes of a group.
  SF_DEVICE i64 place(i64 node, int i, int count) const {
    return by_rows ? (node * count + i) * trees_ + tree_
                   : tree_ * path_.arguments.tree_nodes + node;
  }

  /// `arrives_last` of collective.cuh, for a warp. The counter is that of the group's parent.
  SF_DEVICE bool completes(i64 level, i64 nodes, i64 group) const {
    const auto& arguments = path_.arguments;
    const i64 inner_nodes = arguments.tree_nodes - arguments.parts;
    const i64 counter = tree_ * inner_nodes + level + nodes + group - arguments.parts;
    const u32 others = u32(minimum<i64>(warp_size, nodes - group * warp_size)) - 1;
    sync_warp();
    bool is_last = false;
    if (lane_index() == 0) {
      fence();
      is_last =
          atomic<Atomic::increment>(arguments.counters + counter * sizeof(u32), others) == others;
      if (is_last) fence();
    }
    sync_warp();
    return ballot(is_last) != 0;
  }

  Path<Problem, Config>& path_;
  const i64 tree_;
  const i64 trees_;
};

}  // namespace sf
