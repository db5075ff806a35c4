// How a call's C++ arguments become dynamic ones, on the stack.
#pragma once

#include <array>
#include <string>

#include "segfold/buffer.hpp"
#include "segfold/dynamic/program.hpp"
#include "segfold/language/values.hpp"
#include "segfold/segments.hpp"

namespace segfold::detail {

template <class X>
concept InMemory = std::derived_from<X, View<typename X::value_type, X::rank>> ||
    std::derived_from<X, View<const typename X::value_type, X::rank>>;

template <class X, class T, int Rank>
concept Holds = InMemory<X> && same_element<typename X::value_type, T> && X::rank == Rank;

/// A plain value for a `Scalar<T>` parameter. Integers must fit. Floats round in the library,
/// which is safe from the host's rounding mode.
template <class T, class X>
Literal scalar_argument(X value) {
  if constexpr (same_element<T, X> || is_float(type_of<T>)) {
    return Literal::of(value);
  } else {
    static_assert(std::is_integral_v<X>, "segfold: an integer parameter cannot take a float");
    const auto narrowed = static_cast<T>(value);
    if (!std::cmp_equal(+narrowed, +value)) {
      throw Error("call: the argument " + std::to_string(+value) +
                  " does not fit its parameter, which has type " +
                  std::string(name_of(type_of<T>)));
    }
    return Literal::of(narrowed);
  }
}

/// `declare` adds a parameter to the program being traced. It takes `slots` dynamic arguments,
/// which `pass` appends, along with `views` views that the caller does not have.
template <class P>
struct Parameter {
  static_assert(never<P>,
                "segfold: the parameters of a traced function are sf::Array<T, Rank>, "
                "sf::Scalar<T> and sf::Segments");
};

template <>
struct Parameter<Segments> {
  static constexpr std::size_t slots = 1;
  static constexpr std::size_t views = 0;

  static Segments declare() { return Segments(builder().segments_parameter()); }

  template <class X, class List>
  static void pass(const X& argument, List& list) {
    static_assert(std::is_same_v<X, Segments>,
                  "segfold: an sf::Segments parameter takes device.segments(offsets)");
    list.add(argument.handle());
  }
};

template <class T, int Rank>
struct Parameter<Array<T, Rank>> {
  static constexpr std::size_t slots = 1;
  static constexpr std::size_t views = 0;

  static Array<T, Rank> declare() {
    if constexpr (Struct<T>) {
      return Array<T, Rank>(builder().parameter(record_of<T>(), Rank));
    } else {
      return Array<T, Rank>(builder().parameter(type_of<T>, Rank));
    }
  }

  template <class X, class List>
  static void pass(const X& argument, List& list) {
    if constexpr (Rank == 0 && Number<X>) {
      list.add(scalar_argument<T>(argument));
    } else {
      static_assert(Holds<X, T, Rank>,
                    "segfold: an argument must be a Buffer or a View with the element type and "
                    "rank of its parameter");
      list.add(argument.handle());
    }
  }
};

/// One scalar parameter for each field, so that a plain struct needs no device memory.
template <Struct T>
struct Parameter<Scalar<T>> {
  static constexpr std::size_t slots = types_of<T>.size();
  static constexpr std::size_t views = slots;

  static Scalar<T> declare() {
    dynamic::Values fields;
    for (const Type type : types_of<T>) fields.push_back(builder().parameter(type, 0));
    return Scalar<T>(fields);
  }

  template <class X, class List>
  static void pass(const X& argument, List& list) {
    if constexpr (std::is_same_v<X, T>) {
      detail::for_each_number(argument, [&](auto number) { list.add(Literal::of(number)); });
    } else {
      static_assert(Holds<X, T, 0>,
                    "segfold: a struct parameter takes that struct, or a rank-0 Buffer of it");
      for_each_field<T>([&](dynamic::Field field) {
        dynamic::View view = argument.handle();
        view.element = field.type;
        if (view.data != nullptr) view.data = static_cast<char*>(view.data) + field.offset;
        list.add_copy(view);
      });
    }
  }
};

template <class... Parameters>
class ArgumentList {
 public:
  template <class... Xs>
  explicit ArgumentList(const Xs&... arguments) {
    if constexpr (sizeof...(Xs) == sizeof...(Parameters)) {
      (Parameter<Parameters>::pass(arguments, *this), ...);
    } else {
      static_assert(never<Xs...>, "segfold: pass one argument for each parameter of the program");
    }
  }
  ArgumentList(const ArgumentList&) = delete;
  ArgumentList& operator=(const ArgumentList&) = delete;

  void add(dynamic::Argument argument) { arguments_[argument_count_++] = argument; }
  void add_copy(const dynamic::View& view) { add(views_[view_count_++] = view); }
  dynamic::Arguments span() const { return arguments_; }

 private:
  std::array<dynamic::Argument, (Parameter<Parameters>::slots + ... + 0)> arguments_;
  std::array<dynamic::View, (Parameter<Parameters>::views + ... + 0)> views_;
  std::size_t argument_count_ = 0;
  std::size_t view_count_ = 0;
};

}  // namespace segfold::detail
