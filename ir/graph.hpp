// One flat graph in which equal nodes are shared. Operands always precede their users.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/symbolic.hpp"
#include "segfold/dynamic/builder.hpp"

namespace segfold::ir {

using dynamic::Primitive;
using Id = std::uint32_t;
using Ids = std::vector<Id>;
inline constexpr Id no_node = ~Id{0};

/// Comments list the operands, then what `index` and `immediate` hold. Indices and extents are i64.
/// views.hpp names the operands.
enum class Op : std::uint8_t {
  constant,        // immediate: bits
  parameter,       // index: parameter; immediate: field
  primitive,       // operands; index: Primitive. Scalars only. `cast` and `bit_cast` go to `type`
  variable,        // index: a number that tells it from other variables
  component,       // variable of a lambda; index: argument; immediate: position in that argument
  tuple,           // items
  lambda,          // variable, tuple of results
  monoid,          // identity tuple, combine, [start, step, close]; index: MonoidFlags
  reduce,          // extent, variable, element tuple, monoid, [key, bin, bins]; index: flags
  result,          // reduce or iterate; index: position in the state
  extent,          // index: parameter; immediate: axis. Axis 0 of Segments counts the segments
  generate,        // extent, variable, body: the array of `body` over the variable
  at,              // array, index that the builder knows to be in range
  gather,          // array, index that is checked
  stack,           // items
  guard,           // value, condition without which the value is a fault
  flat_extent,     // outer extent, inner extent: their product, remembered for `flatten`
  outer_index,     // flat index, inner extent: the quotient
  inner_index,     // flat index, inner extent: the remainder
  segment_begin,   // segments, segment
  segment_length,  // segments, segment
  segments_total,  // segments. Last offset minus first offset
  segments_last,   // segments. The last offset
  concat,          // ragged rows
  /// Segments: a parameter (`index`), or an array of lengths, which lie end to end from 0. In a
  /// shape it stands for those lengths, which vary along as many outer axes as that array has.
  ragged,
  scan,           // extent, variable, element tuple, monoid
  prefix,         // scan, index; index: position in the state; immediate: 1 if exclusive
  iterate,        // state tuple, condition, body
  filter_extent,  // mask: how many of it are true
  filter_index,   // mask, index: where that one of them stands
  /// keys, [limit]; index: SortFlags. An i64 limit says that only so many places are read. With an
  /// f64, places 0 and 1 are those around that quantile, and place 2 is NaN if any key is.
  sort,
  sorted,       // sort, place; index: 0 for the key there, 1 for its position in the keys
  group_count,  // keys: how many of them are distinct
  group_key,    // keys, rank: that one of those, in rising order

  // These appear only after lowering: see stage.hpp.
  size,        // index: a number that tells it from other sizes; immediate: see `value_of`
  axis,        // extent; index: nesting level; immediate: 0, or a number that tells loops apart
  flat_index,  // outer index, inner index, inner extent
  position,    // begin of a segment, axis along it: their sum
  load,        // guard, indices; index: memory; immediate: byte offset in the element
  fault,       // condition, culprit; index: bits of a FaultSite. Its value is the condition
  fold,        // axis tuple, element tuple, monoid, [key, bin axis]; index: FoldFlags
  loop,        // like `fold`, but run in sequence inside an element function
  running,     // like `fold`, but a scan, so its axes stay free. Its `result`s are like `prefix`
  table,       // axis tuple, value, index tuple, extent tuple, guard: an array that is stored
  lookup,      // table, guard, indices
  distinct,    // result of a fold by rank; index: 0 for the number of its keys, 1 for those
};

/// Of a keyed `reduce`: bin b takes the key that has rank b among the distinct ones. The lowest bit
/// allows any order.
inline constexpr std::uint32_t by_rank_flag = 2;

enum MonoidFlags : std::uint32_t {
  commutative_flag = 1,
  widens_flag = 2,
  /// After lowering: its local state differs from its state.
  chunked_flag = 4,
};

/// The operands of a monoid. Argument 0 of each lambda is the left state, the element or the local
/// state; the rest follow `dynamic::ChunkFold`.
enum MonoidPart { identity_part, combine_part, start_part, step_part, close_part, narrow_part };

struct Node {
  Op op = Op::constant;
  /// `record` for what is not a value: tuples, lambdas, monoids, reductions and Segments.
  Type type = Type::record;
  Ids operands = {};
  std::uint32_t index = 0;
  std::uint64_t immediate = 0;

  bool operator==(const Node&) const = default;
  bool is(Primitive primitive) const {
    return op == Op::primitive && index == static_cast<std::uint32_t>(primitive);
  }
};

std::string_view name_of(Op op);

class Graph {
 public:
  /// Returns the equal node if there is one. References to nodes stay valid.
  Id add(Node node);
  /// An `Op::size` with these bits. Those of one identity and tag are one node.
  Id add_size(Type type, Size bits, std::uint32_t tag);
  Size value_of(Id size) const { return sizes_[(*this)[size].immediate]; }

  const Node& operator[](Id id) const { return entries_[id].node; }
  Id size() const { return static_cast<Id>(entries_.size()); }
  /// The variables and axes that a node uses and does not bind, in rising order.
  const Ids& free(Id id) const { return entries_[id].free; }
  /// Whether a lowered reduction, scan, loop or table lies at or below the node.
  bool has_loop(Id id) const { return entries_[id].has_loop; }
  /// Whether a lowered value is an element of an array that the user wrote, so that fusion, and not
  /// the user, would be to blame for repeating it.
  bool is_array(Id id) const { return entries_[id].is_array; }
  void mark_as_array(Id id) { entries_[id].is_array = true; }

 private:
  struct Entry {
    Node node;
    Ids free;
    bool has_loop = false;
    bool is_array = false;
  };

  std::deque<Entry> entries_;
  std::unordered_multimap<std::size_t, Id> by_hash_;
  std::vector<Size> sizes_;
  std::map<Size::Identity, std::size_t> size_numbers_;
};

/// Sets of nodes, as sorted lists.
Ids sorted(Ids ids);
Ids set_union(const Ids& a, const Ids& b);
Ids set_difference(const Ids& a, const Ids& b);
bool contains(const Ids& set, Id id);
bool intersects(const Ids& a, const Ids& b);

}  // namespace segfold::ir
