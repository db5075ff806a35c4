// The builder's working vocabulary, on node ids.
#pragma once

#include <functional>
#include <string_view>

#include "ir/program.hpp"

namespace segfold::ir {

/// Builds nodes for one operation of the builder, whose name goes into errors.
class Tracer {
 public:
  using Function = std::function<Ids(const Ids&)>;

  Tracer(const dynamic::Builder& builder, std::string_view operation);

  Program& program() const { return program_; }
  const dynamic::Builder& builder() const { return builder_; }
  std::string_view operation() const { return operation_; }

  Id value(const dynamic::Value& value) const;
  Ids values(const dynamic::Values& values) const;
  /// Fails on a scalar.
  Id array(const dynamic::Value& value) const;
  Ids arrays(const dynamic::Values& values) const;
  /// An integer scalar, as i64.
  Id integer(const dynamic::Value& value) const;
  /// An integer scalar that must not be negative.
  Id count(const dynamic::Value& value) const;
  /// An `Op::ragged`.
  Id segments(const dynamic::Value& value) const;
  /// Negative axes count from `rank`.
  int axis(int axis, int rank) const;
  dynamic::Value wrap(Id id) const;
  dynamic::Values wrap(const Ids& ids) const;

  Id constant(Literal literal) const;
  Id size(std::int64_t value) const { return constant(Literal::of(value)); }
  Id variable(Type type) const;
  Id apply(Primitive primitive, Ids operands) const;
  Id cast(Id scalar, Type type) const;
  Id at(Id array, Id index) const;
  Id at(Id array, const Ids& indices) const;

  void require(Requirement::Kind kind, std::vector<Id> values) const;
  /// Adds a node that the device checks, whose errors then name this operation.
  Id checked(Node node) const;
  /// `extent` where `condition` holds; elsewhere 0, and a fault.
  Id guarded(Id extent, Id condition) const;
  /// One extent for two that must agree.
  Id unify(Id a, Id b) const;
  /// The extent of `axis`, which all of `arrays` must share.
  Id common_extent(const Ids& arrays, int axis) const;
  /// `arrays`, which must share their outer `depth` extents. They carry any check that is left to
  /// the device.
  Ids in_step(const Ids& arrays, int depth) const;

  /// Arrays of the given extents over what `body` returns for their indices.
  Ids tabulate(const Ids& extents, const Function& body) const;
  /// Calls `body` on the parts of `operands` that lie `depth` axes in. Scalars pass as they are.
  Ids map(const Ids& operands, int depth, const Function& body) const;
  /// Calls `body` on scalars. Operands are scalars, or arrays of one rank.
  Id elementwise(const Ids& operands, const std::function<Id(const Ids&)>& body) const;
  Id transpose(Id array, const std::vector<int>& permutation) const;
  Id flatten(Id array) const;
  Id split(Id array, Id segments) const;
  /// `lengths` are integers of rank 1. A negative one is a fault.
  Id segments_from_lengths(Id lengths) const;

 private:
  const dynamic::Builder& builder_;
  Program& program_;
  std::string_view operation_;
};

}  // namespace segfold::ir
