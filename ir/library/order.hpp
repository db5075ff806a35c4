// Keys of any types, put in order by sorts of one number each.
#pragma once

#include "ir/trace/tracer.hpp"

namespace segfold::ir {

/// Some members of a tuple, side by side in one signed integer that orders as they do. Equal
/// members, such as the two zeros or any two NaNs, give equal bits.
class PackedKey {
 public:
  /// The fewest words that hold arrays of rank 1, most significant first.
  static std::vector<PackedKey> of(const Tracer& tracer, const Ids& arrays);

  /// The arrays that it holds, and the array of its words.
  Ids members;
  Id words = no_node;

  /// An integer or `bool` member of one word.
  Id unpack(const Tracer& tracer, Id word, std::size_t member) const;
};

/// The stable order of arrays of rank 1, which compare lexicographically.
struct Order {
  /// `limit` is that of an `Op::sort`, or `no_node`.
  Order(const Tracer& tracer, const Ids& keys, bool descending, Id limit = no_node);

  /// Where the element at a place of the order stands in the keys.
  Id position(Id place) const;
  /// The element of any array that goes with it.
  Id element(Id array, Id place) const;

  const Tracer& tracer;
  /// The last sort, and the positions in the keys of what it sorts, if it is not the first.
  Id sort = no_node;
  Id earlier = no_node;
};

/// The `Monoid::of_whole` of a quantile. `fraction` is a number.
Id quantile_of(const Tracer& tracer, Id array, Id fraction);

}  // namespace segfold::ir
