// What the host works out before a call: extents, slice bounds and the requirements on them.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "ir/call.hpp"
#include "ir/program.hpp"
#include "ir/views.hpp"

namespace segfold::ir {

/// For each node, the first of those that the program requires to equal it.
Ids first_equals(const Program& program);

/// For each parameter, whether it is a scalar that some shape depends on.
std::vector<bool> shape_parameters(const Program& program);

/// Throws the requirement's `Error` unless it holds for these values.
void check(const Requirement& requirement, std::span<const Size> values);

/// The value of a primitive on constants, if every device would agree on it.
std::optional<Literal> fold_constants(const Graph& graph, const Node& node);

/// Throws `Error` if the product does not fit in 63 bits.
std::int64_t checked_product(std::span<const std::int64_t> factors);
Size checked_product(std::span<const Size> factors);

/// One step to an extent that is at least as large, such as from a filter to its source.
std::optional<Id> enclosing_extent(const Program& program, Id extent);

/// Lowering needs a host bound for this extent, which depends on data and on no variable.
struct UnboundedSize : Error {
  explicit UnboundedSize(Id of)
      : Error("an array has to be stored whose length depends on data, and has no bound"),
        extent(of) {}

  Id extent;
};

/// The values that follow from the shapes of a call's arguments and from its shape parameters.
/// Extents that the program requires to be equal are unified.
class Sizes {
 public:
  Sizes(const Program& program, const std::vector<Operand>& arguments);

  bool is_known(Id id) const { return values_[id].has_value(); }
  /// The bits of the node's type.
  Size operator[](Id id) const { return *values_[id]; }

  /// For an extent that is known or depends on data: the most that it can be, whatever its
  /// variables are. Whether there is one does not depend on the call.
  std::optional<Size> bound(Id extent) const;
  std::optional<Size> bound_of_total(Id segments) const;
  /// On the sum of an extent over `count` values of its variable.
  std::optional<Size> bound_of_sum(Id extent, Id variable, Size count) const;
  /// Adds a bound that the device checks.
  void limit(Id extent, Size most);
  bool is_limited(Id extent) const { return limits_.contains(key_of(extent)); }

  bool is_checked_on_host(const Requirement& requirement) const;
  /// `segment_past` finds the first segment of a parameter that ends past a length.
  void check_requirements(
      const std::function<std::int64_t(std::uint32_t, std::int64_t)>& segment_past) const;

 private:
  Size primitive(const Node& node) const;
  struct Rows {
    Id variable;
    std::optional<Size> count;
  };
  /// With `rows`, a bound on the sum over them.
  std::optional<Size> bound(Id id, const Rows* rows, int depth) const;
  std::optional<Size> bound_of_total(Id segments, int depth) const;
  Id key_of(Id extent) const;
  std::optional<Size> limit_of(Id id) const;

  const Program& program_;
  std::vector<Operand> arguments_;
  /// By extent, or by Segments for their total.
  std::map<Id, Size> limits_;
  std::vector<std::optional<Size>> values_;
};

}  // namespace segfold::ir
