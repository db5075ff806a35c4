// The dynamically typed builder. The typed language is a thin layer over it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "segfold/types.hpp"

namespace segfold::ir {
class Program;
}

namespace segfold::dynamic {

/// The bit operations are the logical ones on `bool`. Operands have one type, except for the
/// condition of `select`.
enum class Primitive : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  remainder,
  negate,
  abs,
  minimum,
  maximum,
  bit_and,
  bit_or,
  bit_xor,
  bit_not,
  shift_left,
  shift_right,
  popcount,
  equal,
  not_equal,
  less,
  less_equal,
  select,
  fma,
  sqrt,
  floor,
  ceil,
  trunc,
  round,
  exp,
  exp2,
  expm1,
  log,
  log2,
  log1p,
  sin,
  cos,
  tanh,
  erf,
  pow,
  atan2,
  cast,
  bit_cast
};

/// Scalar functions that are written over the primitives.
enum class MathFunction : std::uint8_t {
  tan,
  sinh,
  cosh,
  asin,
  acos,
  atan,
  asinh,
  acosh,
  atanh,
  log10,
  hypot,
  copysign,
  isinf,
  isfinite
};

enum class Reduction : std::uint8_t {
  sum,
  product,
  min,
  max,
  argmin,
  argmax,
  mean,
  variance,
  logsumexp,
  any,
  all,
  reproducible_sum,
  median
};

/// What a named reduction makes of elements of this type.
constexpr Type result_type(Reduction reduction, Type element) {
  using enum Reduction;
  if (reduction == min || reduction == max) return element;
  if (reduction == argmin || reduction == argmax) return Type::i64;
  if (reduction == any || reduction == all) return Type::boolean;
  if (is_float(element)) return element;
  if (reduction == mean || reduction == variance || reduction == logsumexp || reduction == median)
    return Type::f64;
  return is_unsigned(element) ? Type::u64 : Type::i64;
}

/// A traced scalar, array or `Segments` of one builder. A tuple is a list of values.
class SEGFOLD_API Value {
 public:
  Value() = default;
  Type type() const;
  int rank() const;
  /// Its value, if it is a constant.
  std::optional<Literal> literal() const;
  /// Whether the two are one value of one program.
  bool operator==(const Value&) const = default;

 private:
  friend struct Access;
  std::shared_ptr<ir::Program> program_;
  std::uint32_t node_ = 0;
};

using Values = std::vector<Value>;
using Function = std::function<Values(const Values&)>;
using Condition = std::function<Value(const Values&)>;
using Combine = std::function<Values(const Values& left, const Values& right)>;

/// Folds up to `max_chunk` elements, in rising order, in a cheaper state than the monoid's.
struct ChunkFold {
  static constexpr int max_chunk = 128;
  static constexpr int max_offset = (1 << 24) - 1;

  /// The local state of one element.
  Function start;
  /// `offset` (i32) is the element's distance from the chunk's first. It may skip.
  std::function<Values(const Values& local, const Values& element, Value offset)> step;
  /// The monoid's state for `count` (i32) elements, the first of which has index `first` (i64).
  std::function<Values(const Values& local, Value count, Value first)> close;
};

struct Monoid {
  Values identity;
  Combine combine;
  bool commutative = false;
  /// Plain f64 is accurate enough for long chains of `combine`, and may replace its f32.
  bool widens = false;
  /// Without one, elements have the types of the state.
  std::optional<ChunkFold> fold = {};
  /// Turns the state and the number of elements (i64) into the result.
  std::function<Values(const Values& state, Value count)> finish = {};
  /// Joins an initial value to a finished result. Needed only with `finish`.
  Combine join = {};
  /// Maps each element first.
  Function prepare = {};
  /// Gives the result from an initial value and the unfinished state, in place of `join`.
  Combine finish_from = {};
  /// For a reduction that is no monoid, such as the median, in place of all the above: its results
  /// from whole arrays of rank 1.
  Function of_whole = {};
};

/// Distinct keys, and for each array a ragged row of each key's elements.
struct Groups {
  Values keys;
  Values rows;
};

struct Field {
  Type type = Type::f32;
  std::int32_t offset = 0;

  bool operator==(const Field&) const = default;
};

/// A struct in memory, flattened to its scalars.
struct Record {
  std::int32_t bytes = 0;
  std::vector<Field> fields;
};

/// A finished program, not yet tied to a device.
class SEGFOLD_API Definition {
 public:
  /// Reads the text form. Errors give line and column.
  static Definition parse(std::string_view text);
  std::string text() const;

 private:
  friend struct Access;
  std::shared_ptr<const ir::Program> program_;
};

/// Every method checks its operands and throws `Error`. Copies build the same program.
class SEGFOLD_API Builder {
 public:
  Builder();

  /// Parameters are passed in the order of these calls. Names appear in errors and text only.
  Value parameter(Type type, int rank, std::string name = {});
  /// One array per field.
  Values parameter(const Record& record, int rank, std::string name = {});
  Value segments_parameter(std::string name = {});

  Value constant(Literal literal);
  /// The literal as a `type`. Floats round; a value that an integer type cannot hold is an error.
  Value constant(Literal literal, Type type);
  /// Elementwise on arrays of one rank, with scalars broadcast.
  Value apply(Primitive primitive, const Values& operands);
  Value apply(MathFunction function, const Values& operands);
  Value cast(const Value& value, Type type);
  Value bit_cast(const Value& value, Type type);

  /// Counts, indices and bounds may have any integer type. Lengths and `iota` are i64.
  Value iota(const Value& count);
  /// The extent of an axis, or the number of segments.
  Value length(const Value& array, int axis = 0);
  /// `array[index]`, checked. An array of indices gives an array of elements, and an array of
  /// `bool` filters.
  Value gather(const Value& array, const Value& index);
  Value slice(const Value& array, const Value& begin, const Value& end, int axis = 0);
  /// Axis k of the result is axis `permutation[k]`. Axes past the permutation stay.
  Value transpose(const Value& array, const std::vector<int>& permutation = {1, 0});
  /// Merges the outer two axes.
  Value flatten(const Value& array);
  /// A new outer axis over scalars, or over arrays of one shape.
  Value stack(const Values& items);
  /// Repeats `value` along a new axis, which becomes axis `axis` of the result.
  Value broadcast(const Value& value, const Value& count, int axis = 0);
  /// Repeats each scalar along the outer `rank` axes of the first array that has so many, if any.
  Values repeat_scalars(Values values, int rank = 1);
  Value reverse(const Value& array, int axis = 0);
  Value append(const Value& first, const Value& second, int axis = 0);
  /// The same elements in row-major order. One extent may be the constant -1, for whatever fits.
  Value reshape(const Value& array, const Values& extents);
  /// The places along `axis` where `mask`, of rank 1, is true.
  Values filter(const Values& arrays, const Value& mask, int axis = 0);
  /// `destination` with place `indices[i]` replaced by `values[i]`, or by scalar `values`. The last
  /// of equal indices wins, unless `any_order` lets any.
  Values scatter(const Values& destination, const Value& indices, const Values& values,
                 bool any_order = false);

  Value segments_from_lengths(const Value& lengths);
  Value split(const Value& array, const Value& segments);
  /// Joins rows of any lengths. On a regular array it is `flatten`.
  Value concat(const Value& rows);
  /// Where each row begins in `concat(rows)`, then where the last ends, as i64.
  Value offsets(const Value& rows);

  /// Calls `function` once, on the rows of `arrays`.
  Values map(const Values& arrays, const Function& function);
  /// `while (condition(state)) state = body(state)`, on scalars. Calls each function once.
  Values loop(const Values& state, const Condition& condition, const Function& body);
  /// The first place in `sorted` that is not before `x`, or that is after it. Several arrays
  /// compare lexicographically, and NaN is greatest. Arrays for `x` give an array of places.
  Value lower_bound(const Values& sorted, const Values& x);
  Value upper_bound(const Values& sorted, const Values& x);

  /// Stable, along an axis. Several arrays are one key, and compare as in `lower_bound`.
  Values sort(const Values& arrays, bool descending = false, int axis = 0);
  Value argsort(const Values& keys, bool descending = false, int axis = 0);
  /// The first `k` places of a descending sort, or all: those of each array, then their indices.
  Values top_k(const Values& arrays, const Value& k, int axis = 0);
  /// Keys have rank 1, and come out in rising order. Each row keeps the order of its elements.
  Groups group_by(const Values& keys, const Values& arrays);
  Values unique(const Values& keys);

  /// `add`, `multiply`, `minimum`, `maximum` or a bit operation, per component.
  Monoid monoid(Primitive primitive, const std::vector<Type>& types);
  /// A named reduction, per component.
  Monoid monoid(Reduction reduction, const std::vector<Type>& types);
  /// Like `Reduction::median`, at a fraction from 0 to 1. Scans take neither.
  Monoid quantile(const Value& fraction);

  /// Over the outer axis. `initial` is empty, or holds scalars or arrays of the result's shape.
  Values reduce(const Values& arrays, const Monoid& monoid, const Values& initial = {});
  /// Over the listed axes, in row-major order. Negative axes count from the innermost.
  Values reduce_axes(const Values& arrays, const std::vector<int>& axes, const Monoid& monoid,
                     const Values& initial = {});
  /// Over the innermost axis.
  Values segmented_reduce(const Values& rows, const Monoid& monoid, const Values& initial = {});
  /// Over ragged runs of the outer axis. `initial` may also hold one scalar per segment.
  Values segmented_reduce(const Values& arrays, const Value& segments, const Monoid& monoid,
                          const Values& initial = {});
  /// `argmin` and `argmax` give positions in `keys`.
  Values reduce_by_index(const Value& keys, const Values& arrays, const Value& bins,
                         const Monoid& monoid, bool any_order = false, const Values& initial = {});
  /// The `values` at the `argmin` or `argmax` of `keys`, or zeros if there are none.
  Values min_by(const Value& keys, const Values& values);
  Values max_by(const Value& keys, const Values& values);

  /// Place i along `axis` holds the reduction of the places through i, or before i. `initial` is as
  /// for a reduction over that axis.
  Values scan(const Values& arrays, const Monoid& monoid, const Values& initial = {}, int axis = 0);
  Values exclusive_scan(const Values& arrays, const Monoid& monoid, const Values& initial = {},
                        int axis = 0);
  /// Within ragged runs of the outer axis. The result is flat.
  Values segmented_scan(const Values& arrays, const Value& segments, const Monoid& monoid,
                        const Values& initial = {});

  /// Results are returned in the order of these calls.
  void result(const Value& value);
  void result(const Record& record, const Values& fields);
  Definition finish();

 private:
  friend struct Access;
  std::shared_ptr<ir::Program> program_;
};

}  // namespace segfold::dynamic
