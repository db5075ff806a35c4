#include <utility>

#include "ir/fail.hpp"
#include "ir/trace/body.hpp"
#include "segfold/language/untyped.hpp"

namespace segfold::detail {
namespace {

thread_local dynamic::Builder* current_builder = nullptr;

}  // namespace

dynamic::Builder& builder() {
  if (current_builder == nullptr) {
    fail("a traced operation is used outside sf::jit. Move it into the traced function");
  }
  return *current_builder;
}

Trace::Trace() : outer_(std::exchange(current_builder, &builder_)) {}
Trace::~Trace() { current_builder = outer_; }

List::List() = default;
List::List(const dynamic::Value& only) : dynamic::Values{only} {}
List::List(const List& other) = default;
List& List::operator=(const List& other) = default;
List::~List() = default;

void List::append(Literal literal, Type type) { push_back(builder().constant(literal, type)); }

Fields::Fields(std::span<const Type> types, int rank)
    : types_(types), rank_(rank), assigned_at_(ir::TracedBody::now()) {
  ir::TracedBody::note_made(this);
}

Fields::~Fields() { ir::TracedBody::note_destroyed(this); }

Fields::Fields(const Fields& other) : Fields(other.types_, other.rank_) { *this = other; }

// NOLINTNEXTLINE(bugprone-unhandled-self-assignment,cert-oop54-cpp): a `List` handles it
Fields& Fields::operator=(const Fields& other) {
  if (ir::TracedBody::would_carry(this, assigned_at_)) ir::TracedBody::refuse();
  ir::TracedBody::note_read(&other, other.assigned_at_);
  values_ = other.values_;
  assigned_at_ = ir::TracedBody::now();
  ir::TracedBody::note_assigned(this, values_);
  return *this;
}

void Fields::take(const dynamic::Values& values, std::size_t& next) {
  values_.clear();
  for (const Type type : types_) {
    const dynamic::Value& value = values_.emplace_back(values.at(next++));
    if (value.type() != type || value.rank() != rank_) {
      fail("Array: it holds {} of rank {}, but is given {} of rank {}", name_of(type), rank_,
           name_of(value.type()), value.rank());
    }
  }
  ir::TracedBody::note_assigned(this, values_);
}

void Fields::assign(const dynamic::Values& values) {
  if (values.size() != types_.size()) {
    fail("Array: its element has {} numbers, but it is given {}", types_.size(), values.size());
  }
  std::size_t next = 0;
  take(values, next);
}

void Fields::append_to(List& list) const {
  ir::TracedBody::note_read(this, assigned_at_);
  if (!values_.empty()) {
    list.insert(list.end(), values_.begin(), values_.end());
    return;
  }
  if (rank_ > 0) fail("Array: it is used before anything has been assigned to it");
  for (const Type type : types_) list.append(Literal{type}, type);
}

List apply_each(dynamic::Primitive primitive, std::initializer_list<List> operands) {
  List results;
  for (std::size_t member = 0; member < std::rbegin(operands)->size(); ++member) {
    dynamic::Values arguments;
    for (const List& operand : operands) {
      arguments.push_back(operand[operand.size() == 1 ? 0 : member]);
    }
    results.push_back(builder().apply(primitive, arguments));
  }
  return results;
}

}  // namespace segfold::detail
