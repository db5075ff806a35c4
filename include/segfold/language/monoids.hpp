// The operators that reductions take. Each has a `lower<X>()`, which gives the dynamic monoid for
// an array of type `X`, and the type that `X` has once it is reduced but for its rank.
#pragma once

#include "segfold/language/scalars.hpp"

namespace segfold {

struct Commutative {};
/// Tells `monoid` that operands may be reordered.
inline constexpr Commutative commutative;

namespace detail {

template <class R>
struct Lowered {
  using Result = R;
  dynamic::Monoid monoid;
};

template <class X>
std::vector<Type> type_list() {
  return {types_of<X>.begin(), types_of<X>.end()};
}

/// No literal of `Identity` is a float where `State` has an integer.
template <class Identity, class State>
inline constexpr bool keeps_fractions =
    !is_float(type_of<Identity>) || is_float(type_of<ElementOf<State>>);
template <class... Identities, class... States>
requires(sizeof...(Identities) == sizeof...(States)) inline constexpr bool keeps_fractions<
    Tuple<Identities...>, Tuple<States...>> = (keeps_fractions<Identities, States> && ...);
template <class Identity, class State, std::size_t Size>
inline constexpr bool keeps_fractions<std::array<Identity, Size>, std::array<State, Size>> =
    keeps_fractions<Identity, State>;

struct NoFold {};

template <class Start, class Step, class Close>
struct Fold {
  Start start;
  Step step;
  Close close;
};

}  // namespace detail

/// An associative operator with its identity. `monoid` makes one.
template <class Identity, class Combine, class Fold = detail::NoFold>
class Monoid {
 public:
  constexpr Monoid(Identity identity, Combine combine, bool commutes, Fold fold = {})
      : identity_(std::move(identity)),
        combine_(std::move(combine)),
        commutes_(commutes),
        fold_(std::move(fold)) {}

  auto operator()(const Value auto& left, const Value auto& right) const {
    return combine_(left, right);
  }

  /// Folds runs of up to 128 elements in a cheaper, local state: `start(element)` makes it,
  /// `step(local, element, offset)` advances it, and `close(local, count, first_index)` turns it
  /// into a state of this monoid. Elements then need not have the type of the state.
  template <class Start, class Step, class Close>
  constexpr auto with_fold(Start start, Step step, Close close) const {
    using NewFold = detail::Fold<Start, Step, Close>;
    return Monoid<Identity, Combine, NewFold>(identity_, combine_, commutes_, {start, step, close});
  }

  template <class X>
  auto lower() const {
    using Element = detail::WithRank<X, 0>;
    if constexpr (std::is_same_v<Fold, detail::NoFold>) {
      return detail::Lowered<X>{lower_combine<Element>()};
    } else {
      using Offset = Scalar<std::int32_t>;
      using Position = Scalar<std::int64_t>;
      using Local = detail::Traced<decltype(fold_.start(Element{}))>;
      using State = detail::Traced<decltype(fold_.close(Local{}, Offset{}, Position{}))>;
      static_assert(detail::agree<Local, decltype(fold_.step(Local{}, Element{}, Offset{}))>,
                    "segfold: a fold's step must return the type that its start returns");
      using detail::rebuild;
      dynamic::Monoid monoid = lower_combine<State>();
      monoid.fold = dynamic::ChunkFold{
          [this](const dynamic::Values& element) {
            return detail::values_of(fold_.start(rebuild<Element>(element)));
          },
          [this](const dynamic::Values& local, const dynamic::Values& element,
                 const dynamic::Value& offset) {
            return detail::values_as<Local>(
                fold_.step(rebuild<Local>(local), rebuild<Element>(element), Offset(offset)));
          },
          [this](const dynamic::Values& local, const dynamic::Value& count,
                 const dynamic::Value& first) {
            return detail::values_of(
                fold_.close(rebuild<Local>(local), Offset(count), Position(first)));
          }};
      return detail::Lowered<detail::WithRank<State, detail::rank_of<X>>>{std::move(monoid)};
    }
  }

 private:
  template <class State>
  dynamic::Monoid lower_combine() const {
    dynamic::Monoid monoid;
    if constexpr (!detail::agree<State, Identity> ||
                  !detail::keeps_fractions<detail::Common<Identity>, State>) {
      static_assert(detail::never<State, Identity>,
                    "segfold: the monoid's identity does not have the type of the elements; map "
                    "or sf::cast the elements to the monoid's type first");
    } else if constexpr (!std::is_invocable_v<const Combine&, State&, State&>) {
      static_assert(detail::never<State>,
                    "segfold: the monoid's combine must take two values of the elements' type");
    } else if constexpr (!detail::agree<State,
                                        std::invoke_result_t<const Combine&, State&, State&>>) {
      static_assert(detail::never<State>,
                    "segfold: the monoid's combine must return the type that it takes");
    } else {
      monoid.identity = detail::values_as<State>(identity_);
      monoid.combine = [this](const dynamic::Values& left, const dynamic::Values& right) {
        auto a = detail::rebuild<State>(left);
        auto b = detail::rebuild<State>(right);
        return detail::values_as<State>(combine_(a, b));
      };
      monoid.commutative = commutes_;
    }
    return monoid;
  }

  Identity identity_;
  Combine combine_;
  bool commutes_;
  Fold fold_;
};

/// Combines from left to right. A literal identity takes the type of the elements.
template <Value Identity, class Combine>
constexpr auto monoid(Identity identity, Combine combine) {
  return Monoid<Identity, Combine>(std::move(identity), std::move(combine), false);
}

template <Value Identity, class Combine>
constexpr auto monoid(Identity identity, Combine combine, Commutative /*tag*/) {
  return Monoid<Identity, Combine>(std::move(identity), std::move(combine), true);
}

/// Keeps the element type, and acts on each component of a tuple or a struct.
template <dynamic::Primitive Operation, bool OnlyBool = false>
struct BuiltInMonoid {
  template <Value A, Value B>
  auto operator()(const A& a, const B& b) const {
    require_types<detail::Common<A, B>>();
    return detail::compute(Operation, a, b);
  }

  template <class X>
  detail::Lowered<X> lower() const {
    require_types<X>();
    return {detail::builder().monoid(Operation, detail::type_list<X>())};
  }

 private:
  template <class X>
  static constexpr void require_types() {
    if constexpr (OnlyBool) {
      using Bools = detail::MapLeaves<X, detail::ChangeNumbers<detail::Become<bool>>>;
      static_assert(std::is_same_v<detail::Traced<X>, Bools>,
                    "segfold: logical_and and logical_or take bool; compare first, as in x != 0");
    }
  }
};

inline constexpr BuiltInMonoid<dynamic::Primitive::add> add;
inline constexpr BuiltInMonoid<dynamic::Primitive::multiply> multiply;
inline constexpr BuiltInMonoid<dynamic::Primitive::minimum> minimum;
inline constexpr BuiltInMonoid<dynamic::Primitive::maximum> maximum;
inline constexpr BuiltInMonoid<dynamic::Primitive::bit_and> bit_and;
inline constexpr BuiltInMonoid<dynamic::Primitive::bit_or> bit_or;
inline constexpr BuiltInMonoid<dynamic::Primitive::bit_xor> bit_xor;
inline constexpr BuiltInMonoid<dynamic::Primitive::bit_and, true> logical_and;
inline constexpr BuiltInMonoid<dynamic::Primitive::bit_or, true> logical_or;

}  // namespace segfold
