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
  all
};

/// A traced scalar, array or `Segments` parameter of one builder. A tuple is a list of values.
class SEGFOLD_API Value {
 public:
  Value() = default;
  Type type() const;
  int rank() const;

 private:
  friend struct Access;
  std::shared_ptr<ir::Program> program_;
  std::uint32_t node_ = 0;
};

using Values = std::vector<Value>;
using Function = std::function<Values(const Values&)>;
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
  Value cast(const Value& value, Type type);
  Value bit_cast(const Value& value, Type type);

  /// Counts, indices and bounds may have any integer type. Lengths and `iota` are i64.
  Value iota(const Value& count);
  /// The extent of an axis, or the number of segments.
  Value length(const Value& array, int axis = 0);
  /// `array[index]`, checked. An array of indices gives an array of elements.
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
  Value split(const Value& array, const Value& segments);
  /// Joins the rows of a `split` array. On a regular array it is `flatten`.
  Value concat(const Value& rows);

  /// Calls `function` once, on the rows of `arrays`.
  Values map(const Values& arrays, const Function& function);

  /// `add`, `multiply`, `minimum`, `maximum` or a bit operation, per component.
  Monoid monoid(Primitive primitive, const std::vector<Type>& types);
  /// A named reduction, per component.
  Monoid monoid(Reduction reduction, const std::vector<Type>& types);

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
                         const Monoid& monoid, bool any_order = false);

  /// Results are returned in the order of these calls.
  void result(const Value& value);
  void result(const Record& record, const Values& fields);
  Definition finish();

 private:
  friend struct Access;
  std::shared_ptr<ir::Program> program_;
};

}  // namespace segfold::dynamic
