// What the host works out before a call: extents, slice bounds and the requirements on them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ir/call.hpp"
#include "ir/program.hpp"

namespace segfold::ir {

/// For each parameter, whether it is a scalar that some shape depends on.
std::vector<bool> shape_parameters(const Program& program);

/// For each parameter, whether it is `Segments` whose total length some result depends on.
std::vector<bool> concatenated_parameters(const Program& program);

/// Throws the requirement's `Error` unless it holds for these values.
void check(const Requirement& requirement, std::span<const Size> values);

/// The value of a primitive on constants, if every device would agree on it.
std::optional<Literal> fold_constants(const Graph& graph, const Node& node);

/// Throws `Error` if the product does not fit in 63 bits.
std::int64_t checked_product(std::span<const std::int64_t> factors);
Size checked_product(std::span<const Size> factors);

/// The values that follow from the shapes of a call's arguments and from its shape parameters.
/// Extents that the program requires to be equal are unified.
class Sizes {
 public:
  Sizes(const Program& program, const std::vector<Operand>& arguments);

  bool is_known(Id id) const { return values_[id].has_value(); }
  /// The bits of the node's type.
  Size operator[](Id id) const { return *values_[id]; }

  bool is_checked_on_host(const Requirement& requirement) const;
  /// `segment_past` finds the first segment of a parameter that ends past a length.
  void check_requirements(
      const std::function<std::int64_t(std::uint32_t, std::int64_t)>& segment_past) const;
  std::vector<Size> extents(const Result& result) const;

 private:
  Size primitive(const Node& node) const;

  const Program& program_;
  std::vector<std::optional<Size>> values_;
};

}  // namespace segfold::ir
