// Numbers that follow from the sizes of a call.
//
// Lowering and planners are ordinary code over `Size`. A size has this call's value, and writes the
// arithmetic that made it on a tape. A comparison answers for this call, and records a *guard*. Any
// call that passes the same guards would take the same path through that code, so its plan differs
// only in numbers that the tape can work out: see size_class.hpp. PyTorch's SymInt works this way.
#pragma once

#include <fmt/format.h>

#include <array>
#include <bit>
#include <compare>
#include <concepts>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "segfold/dynamic/builder.hpp"

namespace segfold::ir {

/// Each is defined for all operands: integers wrap, and division by zero gives 0.
enum class Operation : std::uint8_t {
  input,
  add,
  subtract,
  multiply,
  divide,
  remainder,
  minimum,
  maximum,
  bit_and,
  bit_or,
  less,
  equal,
  sum_overflows,
  product_overflows,
  // On the bits of doubles.
  to_real,
  from_real,
  real_add,
  real_multiply,
  real_divide,
  real_ceil,
  real_less,
  /// A scalar primitive of the language, on the bits of its types.
  primitive
};

struct Term;
class Tape;

/// An i64. `smaller`, `larger` and `clamp` are arithmetic, where `std::min` would be a guard.
class Size {
 public:
  constexpr Size() = default;
  template <std::integral T>
  constexpr Size(T constant)  // NOLINT(google-explicit-constructor): mixes with plain integers
      : value_(static_cast<std::int64_t>(constant)) {}

  /// This call's value, with a guard that it is exactly that. For what is compiled in.
  std::int64_t specialise() const;
  /// This call's value, with no guard. Only for what no other call reuses, such as messages.
  std::int64_t hint() const { return value_; }

  /// Equal for sizes that are the same in every call, and not for those that only happen to be.
  using Identity = std::pair<std::uint32_t, std::int64_t>;
  Identity identity() const;

  static Size of(Operation operation, Size a, Size b = 0);
  /// `types` are those of the operands.
  static Size of(dynamic::Primitive primitive, Type result, std::span<const Type> types,
                 std::span<const Size> operands);

  friend Size operator+(Size a, Size b) { return of(Operation::add, a, b); }
  friend Size operator-(Size a, Size b) { return of(Operation::subtract, a, b); }
  friend Size operator*(Size a, Size b) { return of(Operation::multiply, a, b); }
  friend Size operator/(Size a, Size b) { return of(Operation::divide, a, b); }
  friend Size operator%(Size a, Size b) { return of(Operation::remainder, a, b); }
  friend Size operator&(Size a, Size b) { return of(Operation::bit_and, a, b); }
  friend Size operator|(Size a, Size b) { return of(Operation::bit_or, a, b); }
  Size operator-() const { return 0 - *this; }
  Size& operator+=(Size other) { return *this = *this + other; }
  Size& operator-=(Size other) { return *this = *this - other; }
  Size& operator*=(Size other) { return *this = *this * other; }
  Size& operator/=(Size other) { return *this = *this / other; }
  Size& operator|=(Size other) { return *this = *this | other; }

  friend Size smaller(Size a, Size b) { return of(Operation::minimum, a, b); }
  friend Size larger(Size a, Size b) { return of(Operation::maximum, a, b); }
  friend Size clamp(Size a, Size low, Size high) { return smaller(larger(a, low), high); }
  friend Size magnitude(Size a) { return larger(a, -a); }

  friend bool operator==(Size a, Size b) { return holds(Operation::equal, a, b); }
  friend bool operator<(Size a, Size b) { return holds(Operation::less, a, b); }
  friend bool operator>(Size a, Size b) { return b < a; }
  friend bool operator<=(Size a, Size b) { return !(b < a); }
  friend bool operator>=(Size a, Size b) { return !(a < b); }
  friend std::strong_ordering operator<=>(Size a, Size b) {
    return a == b  ? std::strong_ordering::equal
           : a < b ? std::strong_ordering::less
                   : std::strong_ordering::greater;
  }
  friend bool sum_overflows(Size a, Size b) { return holds(Operation::sum_overflows, a, b); }
  friend bool product_overflows(Size a, Size b) {
    return holds(Operation::product_overflows, a, b);
  }

  /// Guards that the two are equal, and if they are, gives them one identity from now on.
  friend void unify(Size a, Size b);

 private:
  friend class SizeClass;
  friend class Tape;

  static bool holds(Operation test, Size a, Size b) { return of(test, a, b).specialise() != 0; }
  /// What stands for it since `unify`.
  Size canonical() const;

  std::int64_t value_ = 0;
  /// Null for a constant. The tape owns it.
  Term* term_ = nullptr;
};

/// A guard and not `larger`, so that a size that is not negative keeps its identity.
inline Size or_zero(Size size) { return size < 0 ? 0 : size; }
/// `std::bit_width`, for a size that is not negative. It guards on that power of two.
int bit_width(Size size);
/// The largest power of two that divides both, where `limit` is one.
int common_power_of_two(Size size, int limit);

/// A double that follows from sizes, for estimates.
class Real {
 public:
  Real(double constant)  // NOLINT(google-explicit-constructor): mixes with plain doubles
      : bits_(std::bit_cast<std::int64_t>(constant)) {}
  explicit Real(Size size) : bits_(Size::of(Operation::to_real, size)) {}

  double hint() const { return std::bit_cast<double>(bits_.hint()); }
  /// Rounds toward zero.
  Size truncated() const { return Size::of(Operation::from_real, bits_); }

  friend Real operator+(Real a, Real b) { return {Operation::real_add, a, b}; }
  friend Real operator*(Real a, Real b) { return {Operation::real_multiply, a, b}; }
  friend Real operator/(Real a, Real b) { return {Operation::real_divide, a, b}; }
  friend Real ceiling(Real a) { return {Operation::real_ceil, a, 0}; }
  Real& operator+=(Real other) { return *this = *this + other; }
  Real& operator*=(Real other) { return *this = *this * other; }

  friend bool operator<(Real a, Real b) {
    return Size::of(Operation::real_less, a.bits_, b.bits_).specialise() != 0;
  }
  friend bool operator>(Real a, Real b) { return b < a; }
  friend bool operator<=(Real a, Real b) { return !(b < a); }
  friend bool operator>=(Real a, Real b) { return !(a < b); }

 private:
  Real(Operation operation, Real a, Real b) : bits_(Size::of(operation, a.bits_, b.bits_)) {}

  Size bits_;
};

struct Term {
  Operation operation;
  std::array<Size, 3> operands;
  /// The number of an input, or a primitive and its types.
  std::int64_t code;
  std::int64_t value;
  Tape* tape;
  /// From 1, in the order of making.
  std::uint32_t number;
  /// What the guards so far say of its value. A comparison that they decide needs no other.
  std::int64_t lowest = INT64_MIN;
  std::int64_t highest = INT64_MAX;
  std::optional<Size> alias = {};
};

/// The terms and guards of one call. It must outlive its sizes, and serves one thread at a time.
class Tape {
 public:
  Tape() = default;
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;

  /// Inputs are numbered in the order of these calls.
  Size input(std::int64_t value);
  /// Their values, by number.
  const std::vector<std::int64_t>& inputs() const { return inputs_; }

 private:
  friend class Size;
  friend class SizeClass;

  using Key = std::array<std::int64_t, 8>;
  struct Hash {
    std::size_t operator()(const Key& key) const;
  };

  /// Equal terms are shared.
  Size record(Operation operation, const std::array<Size, 3>& operands, std::int64_t code,
              std::int64_t value);

  std::vector<std::int64_t> inputs_;
  std::deque<Term> terms_;
  std::unordered_map<Key, Term*, Hash> shared_;
  /// The terms that must keep their values, in the order that they were asked for.
  std::vector<const Term*> guards_;
};

}  // namespace segfold::ir

/// Prints the hint, so generated source must specialise a size first.
template <>
struct fmt::formatter<segfold::ir::Size> : fmt::formatter<std::int64_t> {
  template <class Context>
  auto format(segfold::ir::Size size, Context& context) const {
    return fmt::formatter<std::int64_t>::format(size.hint(), context);
  }
};
