// Between typed trees and the flat lists of values that the dynamic builder takes and returns.
#pragma once

#include <string>
#include <vector>

#include "segfold/dynamic/builder.hpp"
#include "segfold/language/trees.hpp"

namespace segfold::detail {

/// The program that `jit` is tracing on this thread. Literals and `iota` have no operand to say.
class SEGFOLD_API Trace {
 public:
  Trace() : outer_(std::exchange(current(), this)) {}
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace() { current() = outer_; }

  static dynamic::Builder& builder() {
    if (current() == nullptr) {
      throw Error("a traced operation was used outside sf::jit: move it into the traced function");
    }
    return current()->builder_;
  }

 private:
  static Trace*& current() {
    static thread_local Trace* trace = nullptr;
    return trace;
  }

  dynamic::Builder builder_;
  Trace* outer_;
};

inline dynamic::Builder& builder() { return Trace::builder(); }

template <class X, class Visit>
void for_each_leaf(X& tree, const Visit& visit) {
  using Plain = std::remove_cv_t<X>;
  if constexpr (Tree<Plain>::is_leaf) {
    visit(tree);
  } else if constexpr (requires { std::begin(tree); }) {
    for (auto& item : tree) detail::for_each_leaf(item, visit);
  } else {
    [&]<std::size_t... Item>(std::index_sequence<Item...>) {
      (detail::for_each_leaf(get<Item>(tree), visit), ...);
    }
    (std::make_index_sequence<std::tuple_size_v<Plain>>{});
  }
}

/// The type of each number in a tree.
template <class X>
std::vector<Type> types_of() {
  std::vector<Type> types;
  const Traced<X> tree{};
  detail::for_each_leaf(tree, [&]<class L>(const L&) {
    for_each_field<ElementOf<L>>([&](dynamic::Field field) { types.push_back(field.type); });
  });
  return types;
}

/// One value for each number in `tree`. Its literals take their types from `Target`.
template <class Target, class X>
dynamic::Values values_as(const X& tree) {
  dynamic::Values values;
  const std::vector<Type> types = types_of<Target>();
  detail::for_each_leaf(tree, [&]<class L>(const L& leaf) {
    if constexpr (is_traced<L>) {
      for (const dynamic::Value& value : leaf.handles()) values.push_back(value);
    } else {
      detail::for_each_number(leaf, [&](auto number) {
        values.push_back(builder().constant(Literal::of(number), types[values.size()]));
      });
    }
  });
  return values;
}

template <class X>
dynamic::Values values_of(const X& tree) {
  return detail::values_as<X>(tree);
}

/// The value of a traced or literal number.
template <class X>
dynamic::Value value_of(const X& leaf) {
  return detail::values_of(leaf).front();
}

/// The traced tree that starts at `values[next]`. Moves `next` past it.
template <class X>
X take(const dynamic::Values& values, std::size_t& next) {
  X tree;
  detail::for_each_leaf(tree, [&]<class L>(L& leaf) {
    dynamic::Values fields(field_count<ElementOf<L>>);
    for (dynamic::Value& field : fields) field = values.at(next++);
    leaf = L(std::move(fields));
  });
  return tree;
}

template <class X>
X rebuild(const dynamic::Values& values) {
  std::size_t next = 0;
  return detail::take<X>(values, next);
}

/// Applies `operation` to each of a tree's values, giving a `Result`.
template <class Result, class X, class Operation>
Result transform(const X& tree, const Operation& operation) {
  dynamic::Values values = detail::values_of(tree);
  for (dynamic::Value& value : values) value = operation(value);
  return rebuild<Result>(values);
}

template <class X, class I>
auto gather(const X& array, const I& index) {
  static_assert(Tree<X>::lowest_rank > 0,
                "segfold: only an array takes [index]; use sf::get on a tuple or a struct");
  static_assert(Index<I, Leaf<I>::rank>, "segfold: an index must be an integer; use sf::cast");
  const dynamic::Value position = detail::value_of(index);
  return detail::transform<WithAddedRank<X, Leaf<I>::rank - 1>>(
      array, [&](const dynamic::Value& value) { return builder().gather(value, position); });
}

/// Repeats the scalars among `values` along the outer axis of the first array among them.
inline dynamic::Values repeat_scalars(dynamic::Values values) {
  for (const dynamic::Value& array : values) {
    if (array.rank() == 0) continue;
    for (dynamic::Value& value : values) {
      if (value.rank() == 0) value = builder().broadcast(value, builder().length(array));
    }
    break;
  }
  return values;
}

}  // namespace segfold::detail
