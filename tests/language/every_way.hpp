// Runs the same reductions in every way that there is: as rows under each strategy, as columns, as
// ragged segments and by key.
#pragma once

#include <set>

#include "tests/language/common.hpp"

namespace segfold::test {

/// A segment, and what some of the reductions must give for it.
struct Case {
  struct Expected {
    int reduction;
    long double value;
    long double tolerance = 0;
  };

  Numbers elements;
  std::vector<Expected> expected;
};

class EveryWay {
 public:
  /// `body(xs, reduce)` returns a tuple of calls of `reduce(array, op)`, which leaves one result
  /// for each segment. `positions` lists those that are an `argmin` or an `argmax`.
  template <class T, class Body>
  EveryWay(T /*element*/, Body body, std::set<int> positions = {})
      : type_(type_of<T>),
        positions_(std::move(positions)),
        rows_(jit([&](Array<T, 2> xs) {
                return body(xs, [](auto ys, auto op) { return segmented_reduce(ys, op); });
              }).handle()),
        ragged_(jit([&](Segments runs, Array<T, 1> xs) {
                  return body(xs, [&](auto ys, auto op) { return segmented_reduce(ys, runs, op); });
                }).handle()),
        keyed_(jit([&](Array<int, 1> keys, Array<T, 1> xs, Scalar<std::int64_t> bins) {
                 return body(xs,
                             [&](auto ys, auto op) { return reduce_by_index(keys, ys, bins, op); });
               }).handle()) {}

  void check_reference(const std::vector<Case>& cases) const;
  /// Cases of one length share a call.
  void check(const Device& device, const std::vector<Case>& cases) const;

 private:
  void check_regular(const Device& device, const std::vector<Case>& cases) const;
  void check_ragged(const Device& device, const std::vector<Case>& cases) const;
  void check_keyed(const Device& device, const std::vector<Case>& cases) const;

  Type type_;
  std::set<int> positions_;
  dynamic::Program rows_;
  dynamic::Program ragged_;
  dynamic::Program keyed_;
};

}  // namespace segfold::test
