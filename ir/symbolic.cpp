#include "ir/symbolic.hpp"

#include <boost/container_hash/hash.hpp>

#include "ir/operations.hpp"
#include "ir/primitives.hpp"

namespace segfold::ir {
namespace {

using enum Operation;

bool commutes(Operation operation) {
  constexpr std::array all{add,    multiply, minimum,       maximum,           bit_and,
                           bit_or, equal,    sum_overflows, product_overflows, real_multiply};
  return std::ranges::count(all, operation) > 0;
}

/// The constant that leaves a left operand as it is.
std::optional<std::int64_t> neutral_of(Operation operation) {
  if (operation == add || operation == bit_or) return 0;
  if (operation == multiply || operation == divide) return 1;
  if (operation == real_multiply || operation == real_divide)
    return std::bit_cast<std::int64_t>(1.0);
  return std::nullopt;
}

/// Whether this right operand makes the result 0, whatever the left one.
bool gives_zero(Operation operation, std::int64_t b) {
  if (operation == product_overflows) return b == 0 || b == 1;
  if (operation == remainder) return b == 1;
  return b == 0 && (operation == multiply || operation == bit_and || operation == sum_overflows);
}

}  // namespace

std::int64_t compute_primitive(std::int64_t code, const std::array<std::int64_t, 3>& operands) {
  const auto [primitive, arity, result, types] = std::bit_cast<PrimitiveCode>(code);
  std::array<Literal, 3> literals;
  for (std::size_t i = 0; i < arity; ++i) literals[i] = {types[i], std::uint64_t(operands[i])};
  return static_cast<std::int64_t>(
      evaluate(dynamic::Primitive(primitive), result, {literals.data(), arity}).bits);
}

Size Size::canonical() const {
  Size size = *this;
  while (size.term_ != nullptr && size.term_->alias) size = *size.term_->alias;
  return size;
}

Size::Identity Size::identity() const {
  const Term* term = canonical().term_;
  return term != nullptr ? Identity(term->number, 0) : Identity(0, value_);
}

std::int64_t Size::specialise() const {
  Term* term = canonical().term_;
  if (term == nullptr || term->lowest == term->highest) return value_;
  term->tape->guards_.push_back(term);
  term->lowest = term->highest = value_;

  const auto bound = [](Size size, std::int64_t lowest, std::int64_t highest) {
    if (size.term_ == nullptr) return;
    size.term_->lowest = std::max(size.term_->lowest, lowest);
    size.term_->highest = std::min(size.term_->highest, highest);
  };
  const Size a = term->operands[0];
  const Size b = term->operands[1];
  if (term->operation == equal && value_ != 0 && b.term_ == nullptr) bound(a, b.value_, b.value_);
  if (term->operation == less) {
    // Now low + gap <= high.
    const auto [low, high] = value_ != 0 ? std::pair(a, b) : std::pair(b, a);
    const std::int64_t gap = value_;
    if (high.term_ == nullptr) bound(low, INT64_MIN, high.value_ - gap);
    if (low.term_ == nullptr) bound(high, low.value_ + gap, INT64_MAX);
  }
  return value_;
}

Size Size::of(Operation operation, Size a, Size b) {
  a = a.canonical();
  b = b.canonical();
  const std::int64_t value = compute(operation, a.value_, b.value_);
  if (a.term_ == nullptr && b.term_ == nullptr) return value;

  // One form for each size, as far as is cheap, since axes are told apart by their extents' terms.
  if (commutes(operation) && a.identity() < b.identity()) std::swap(a, b);
  if (b.term_ == nullptr) {
    if (operation == subtract) return a + -b;
    if (b.value_ == neutral_of(operation)) return a;
    if (gives_zero(operation, b.value_)) return 0;
    const auto& [left, right, unused] = a.term_->operands;
    if ((operation == add || operation == multiply) && a.term_->operation == operation &&
        right.term_ == nullptr) {
      return of(operation, left, of(operation, right, b));
    }
  }
  if (a.term_ == b.term_ && (operation == minimum || operation == maximum)) return a;

  const auto lowest = [](Size size) { return size.term_ ? size.term_->lowest : size.value_; };
  const auto highest = [](Size size) { return size.term_ ? size.term_->highest : size.value_; };
  const bool compares = operation == less || operation == equal;
  if (a.term_ == b.term_ && (compares || operation == subtract || operation == real_less))
    return value;
  if (compares && (highest(a) < lowest(b) || highest(b) < lowest(a) ||
                   (highest(b) == lowest(a) && (operation == less || highest(a) == lowest(b))))) {
    return value;
  }
  return (a.term_ != nullptr ? a : b).term_->tape->record(operation, {a, b}, 0, value);
}

Size Size::of(dynamic::Primitive primitive, Type result, std::span<const Type> types,
              std::span<const Size> operands) {
  PrimitiveCode parts{std::uint16_t(primitive), std::uint16_t(operands.size()), result, {}};
  std::array<Size, 3> sizes;
  Tape* tape = nullptr;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    parts.operands[i] = types[i];
    sizes[i] = operands[i].canonical();
    if (sizes[i].term_ != nullptr) tape = sizes[i].term_->tape;
  }
  const auto code = std::bit_cast<std::int64_t>(parts);
  const std::int64_t value =
      compute_primitive(code, {sizes[0].value_, sizes[1].value_, sizes[2].value_});
  return tape != nullptr ? tape->record(Operation::primitive, sizes, code, value) : value;
}

void unify(Size a, Size b) {
  if (a != b || a.identity() == b.identity()) return;
  // The older stands for both, so that no term comes to depend on itself.
  if (a.identity() < b.identity()) std::swap(a, b);
  a.canonical().term_->alias = b.canonical();
}

int bit_width(Size size) {
  // By halving, so that calls with other widths still ask the same questions until they differ.
  int width = 0;
  for (int step = 32; step > 0; step /= 2) {
    if (size >= std::int64_t{1} << (width + step - 1)) width += step;
  }
  return width;
}

int common_power_of_two(Size size, int limit) {
  const Size bits = size | limit;
  return static_cast<int>((bits & -bits).specialise());
}

std::size_t Tape::Hash::operator()(const Key& key) const {
  return boost::hash_range(key.begin(), key.end());
}

Size Tape::input(std::int64_t value) {
  inputs_.push_back(value);
  return record(Operation::input, {}, std::ssize(inputs_) - 1, value);
}

Size Tape::record(Operation operation, const std::array<Size, 3>& operands, std::int64_t code,
                  std::int64_t value) {
  Key key{static_cast<std::int64_t>(operation), code};
  for (std::size_t i = 0; i < operands.size(); ++i)
    std::tie(key[2 + 2 * i], key[3 + 2 * i]) = operands[i].identity();
  Term*& term = shared_[key];
  if (term == nullptr) {
    const auto number = static_cast<std::uint32_t>(terms_.size() + 1);
    term = &terms_.emplace_back(Term{operation, operands, code, value, this, number});
  }
  Size size = value;
  size.term_ = term;
  return size;
}

}  // namespace segfold::ir
