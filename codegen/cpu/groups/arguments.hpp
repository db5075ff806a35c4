// How the host cuts a keyed stage by rank into tasks. The planner and the kernel both include this.
#pragma once

#include "codegen/cpu/primitives/strip_arguments.hpp"

namespace sf {

enum class GroupsPass {
  /// A task folds a range of elements into a table, and partitions those that it has no room for.
  summarise,
  /// A task folds one bucket of every range, and adds its groups to the list of all.
  merge,
  /// Once the keys of that list are sorted, a task finishes some groups.
  finish
};

template <class Integer>
struct GroupsArguments {
  Integer pass;
  StripArguments<Integer> strips;
  Integer ranges;
  Integer range_length;
  Integer tile_length;
  /// A power of two.
  Integer buckets;
  /// The most groups of a range's table, and of any, and the most slots.
  Integer range_groups;
  Integer most_groups;
  Integer most_slots;
  /// In scratch memory, a range has a tile for its groups and then those of its other elements.
  /// Each starts with where its buckets do.
  Integer ranges_offset;
  Integer range_bytes;
  Integer groups_bytes;
  Integer tile_bytes;
  Integer header_bytes;
  /// The list of all groups. Once sorted, their positions take the place of their keys.
  Integer keys_offset;
  Integer states_offset;
  Integer finishing_tasks;
  /// The `WritePolicy` of tiles.
  Integer cached_bits;
  /// The address of their number.
  Integer count;
};

/// A table takes so many elements between two looks at its size.
inline constexpr int group_batch = 1024;

}  // namespace sf
