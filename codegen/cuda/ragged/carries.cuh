// Finishes the segments that cross from one partition of the merge path to the next.
//
// A range of the path leaves a *leading* partial, of the first segment that ends in it, and a
// *carry*, of the segment that is open at its end. 32 ranges merge into one: every leading partial
// but the first completes a segment. So partitions are the leaves of a tree with a fixed shape,
// which keeps operand order and the bits of the result. Whichever child arrives last merges a node.
#pragma once

#include "codegen/cuda/ragged/merge_path.cuh"

namespace sf {

/// The tree of one worker's columns.
template <class Problem, class Config>
class CarryTree {
 public:
  using State = StateOf<PhaseOf<Problem, 0>>;

  SF_DEVICE CarryTree(MergePath<Problem, Config>& path, i64 column)
      : path_(path), tree_(u64(column) / width) {}

  SF_DEVICE void put_leading(i64 node, const State* states) const {
    put(arguments_.leading_partials, node, states);
  }
  /// `leading_segment` is negative if no segment ends in the node.
  SF_DEVICE void put_carry(i64 node, const State* states, i64 leading_segment) const {
    put(arguments_.carries, node, states);
    store(segment_address(node), leading_segment);
  }

  /// Whether this warp is the last to have put a child of `parent`, which counts within its level.
  /// The children's level has `nodes` nodes from the number `level`.
  SF_DEVICE bool completes(i64 parent, i64 level, i64 nodes) const {
    const i64 inner_nodes = arguments_.nodes - arguments_.partitions;
    const i64 counter = tree_ * inner_nodes + level + nodes + parent - arguments_.partitions;
    return warp_arrives_last(arguments_.counters + counter * sizeof(u32),
                             u32(minimum<i64>(warp_size, nodes - parent * warp_size)));
  }

  /// Merges a parent's partitions, and then each node that this completes. For a whole warp.
  SF_DEVICE void merge(i64 parent) const {
    const Thread<Problem>& thread = path_.thread;
    const int lane = lane_index();
    i64 level = 0;
    i64 nodes = arguments_.partitions;
    do {
      const Nodes memory{Config::by_rows && level == 0};
      const i64 child = level + parent * warp_size + lane;
      const bool is_real = parent * warp_size + lane < nodes;
      const i64 segment = is_real ? memory.template read<i64>(segment_address(child)) : -1;
      State carries[width];
      unrolled<width>([&](int i) {
        carries[i] = is_real ? get(memory, arguments_.carries, child, i) : thread.identity();
      });
      const u32 ending = ballot(segment >= 0);
      const int first_ending = maximum(lowest_set_bit(ending), 0);
      State leading[width];
      unrolled<width>([&](int i) {
        carries[i] = warp_scan(carries[i], thread.combiner(), ending);
        const State before = shuffle_up(carries[i], 1);
        if (segment < 0) return;
        leading[i] = get(memory, arguments_.leading_partials, child, i);
        if (lane > 0) leading[i] = thread.combine(before, leading[i]);
      });

      const bool is_root = nodes <= warp_size;
      level += nodes;
      if (segment >= 0) {
        if (!is_root && lane == first_ending) {
          put_leading(level + parent, leading);
        } else {
          path_.finish(segment, tree_ * width, leading);
        }
      }
      if (is_root) return;
      const i64 leading_segment = shuffle(segment, first_ending);
      if (lane == warp_size - 1) put_carry(level + parent, carries, leading_segment);
      nodes = (nodes + warp_size - 1) / warp_size;
      parent /= warp_size;
    } while (completes(parent, level, nodes));
  }

 private:
  static constexpr int width = MergePath<Problem, Config>::width;

  /// What an earlier launch left comes through L1, where the warps of neighbouring trees share it.
  /// Through L2, rows of 48 floats would move 13% to 27% more sectors than they use.
  struct Nodes {
    bool are_settled;

    template <class T>
    SF_DEVICE T read(u64 address) const {
      return are_settled ? load_cached<T>(address) : load_coherent<T>(address);
    }
  };

  SF_DEVICE void put(u64 array, i64 node, const State* states) const {
    unrolled<width>([&](int i) {
      store_record(Global{}, array + place(node * width + i) * record_bytes<State>, states[i]);
    });
  }
  SF_DEVICE State get(Nodes memory, u64 array, i64 node, int i) const {
    return load_record<State>(memory, array + place(node * width + i) * record_bytes<State>);
  }
  SF_DEVICE u64 segment_address(i64 node) const {
    return arguments_.leading_segments + place(node) * sizeof(i64);
  }
  /// What neighbouring lanes move lies side by side: the trees of a partition, or a node's
  /// children.
  SF_DEVICE i64 place(i64 entry) const {
    return Config::by_rows ? entry * (u64(arguments_.columns) / width) + tree_
                           : tree_ * arguments_.nodes + entry;
  }

  MergePath<Problem, Config>& path_;
  const RaggedArguments<i64>& arguments_ = path_.arguments;
  const i64 tree_;
};

}  // namespace sf
