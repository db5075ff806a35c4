// The part of tracing that needs no types. It lives in the library, which keeps a user's file quick
// to compile.
#pragma once

#include <initializer_list>
#include <span>

#include "segfold/dynamic/builder.hpp"

namespace segfold::detail {

/// The program that `jit` is tracing on this thread. Literals and `iota` have no operand to say.
SEGFOLD_API dynamic::Builder& builder();

/// While it lives, `builder()` is a fresh one.
class SEGFOLD_API Trace {
 public:
  Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

 private:
  dynamic::Builder builder_;
  dynamic::Builder* outer_;
};

/// `dynamic::Values`, with no inline code.
struct SEGFOLD_API List : dynamic::Values {
  List();
  explicit List(const dynamic::Value& only);
  List(const List& other);
  List& operator=(const List& other);
  ~List();

  void append(Literal literal, Type type);
};

/// The values of one `Array`: one for each number in its element.
class SEGFOLD_API Fields {
 public:
  Fields(std::span<const Type> types, int rank);
  Fields(const Fields& other);
  /// Refuses to carry a value from one element of a map to the next.
  Fields& operator=(const Fields& other);
  ~Fields();

  /// Takes its values from `values[next]` on, and moves `next` past them.
  void take(const dynamic::Values& values, std::size_t& next);
  /// Takes all of `values`.
  void assign(const dynamic::Values& values);
  /// A scalar that has taken no values is zero.
  void append_to(List& list) const;

 private:
  List values_;
  std::span<const Type> types_;
  int rank_;
  /// When it was last given its values, counted in traced bodies.
  std::uint64_t assigned_at_;
};

/// Applies a primitive to the first value of each operand, then to the second of each, and so on.
/// An operand of one value serves every time.
SEGFOLD_API List apply_each(dynamic::Primitive primitive, std::initializer_list<List> operands);

}  // namespace segfold::detail
