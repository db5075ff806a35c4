// `jit`, and the typed program that it returns.
#pragma once

#include <functional>
#include <string>
#include <tuple>
#include <utility>

#include "segfold/arguments.hpp"
#include "segfold/device.hpp"
#include "segfold/profile.hpp"
#include "segfold/ragged.hpp"

namespace segfold {
namespace detail {

/// What a call returns for a traced result.
template <class X>
struct OnHost {
  using Type = Buffer<ElementOf<X>, Leaf<X>::rank>;
};
template <class... Items>
struct OnHost<Tuple<Items...>> {
  using Type = std::tuple<typename OnHost<Items>::Type...>;
};
template <class Item, std::size_t Size>
struct OnHost<std::array<Item, Size>> {
  using Type = std::array<typename OnHost<Item>::Type, Size>;
};
template <class Values, class Offsets>
struct OnHost<RaggedRows<Values, Offsets>> {
  static_assert(Offsets::rank == 1, "segfold: sf::ragged is for a program's result, not a map's");
  using Type = Ragged<typename Values::value_type, Values::rank>;
};

/// Takes what a leaf needs from the results, and moves on to the rest.
template <class T, int Rank>
void take_result(Buffer<T, Rank>& leaf, dynamic::LazyBuffer*& results) {
  leaf = Buffer<T, Rank>(std::move(*results++));
}
template <class T, int Rank>
void take_result(Ragged<T, Rank>& leaf, dynamic::LazyBuffer*& results) {
  leaf.segments = Segments(dynamic::Segments::of_results(results[1], results[0]));
  take_result(leaf.values, results);
  ++results;
}

template <class Result>
auto take_results(std::vector<dynamic::LazyBuffer> results) {
  if (results.size() < Tree<Result>::leaf_count)
    throw Error("call: the program has fewer results than its type says");
  typename OnHost<Result>::Type buffers;
  dynamic::LazyBuffer* next = results.data();
  detail::for_each_leaf(buffers, [&](auto& leaf) { detail::take_result(leaf, next); });
  return buffers;
}

/// The element type and rank of each leaf of a traced result or a list of outputs.
template <class X>
constexpr auto layout_of() {
  std::array<std::pair<ElementType, int>, Tree<X>::leaf_count> layout{};
  std::size_t next = 0;
  const auto append = [&](const auto& part) {
    for (const auto& leaf : part) layout[next++] = leaf;
  };
  if constexpr (Tree<X>::is_leaf) {
    layout[0] = {element_type_of<typename X::value_type>, X::rank};
  } else if constexpr (requires { typename X::value_type; }) {
    while (next < layout.size()) append(layout_of<typename X::value_type>());
  } else {
    [&]<std::size_t... Item>(std::index_sequence<Item...>) {
      (append(layout_of<std::tuple_element_t<Item, X>>()), ...);
    }
    (std::make_index_sequence<std::tuple_size_v<X>>{});
  }
  return layout;
}

/// The result of `into`. `Handle` is a dynamic program, or a reference to one.
template <class Handle, class Result, class... Parameters>
class BoundProgram {
 public:
  template <class... Outputs>
  explicit BoundProgram(Handle program, Outputs&&... outputs) : program_(program) {
    using All = std::tuple<std::remove_cvref_t<Outputs>...>;
    constexpr bool fits = [] {
      if constexpr (Tree<All>::leaf_count == count) {
        return layout_of<All>() == layout_of<Result>();
      }
      return false;
    }();
    static_assert(fits,
                  "segfold: into takes one Buffer or View for each result of the program, with the "
                  "result's element type and rank");
    std::size_t next = 0;
    const auto all = std::tie(std::as_const(outputs)...);
    detail::for_each_leaf(all, [&](const auto& output) {
      static_assert(!std::is_const_v<std::remove_pointer_t<decltype(output.data())>>,
                    "segfold: a view of const elements cannot be an output");
      owners_[next] = output.owner();
      outputs_[next++] = output.handle();
    });
  }

  void operator()(const auto&... arguments) const {
    std::array<const dynamic::View*, count> outputs;
    for (std::size_t i = 0; i < count; ++i) outputs[i] = &outputs_[i];
    program_.into(outputs, ArgumentList<Parameters...>(arguments...).span());
  }

 private:
  static constexpr std::size_t count = Tree<Result>::leaf_count;

  Handle program_;
  std::array<dynamic::View, count> outputs_;
  std::array<std::shared_ptr<void>, count> owners_;
};

}  // namespace detail

template <class Signature>
class Program;
template <class Signature>
class Accumulator;

/// A traced function. Copies share compiled kernels, and any number of threads may call one.
template <class Result, class... Parameters>
class Program<Result(Parameters...)> {
 public:
  /// A `Buffer` or a `Ragged`, or a `std::tuple` or `std::array` of them.
  using Buffers = typename detail::OnHost<Result>::Type;

  explicit Program(dynamic::Program handle) : handle_(std::move(handle)) {}

  /// Runs where the arguments live, asynchronously on a GPU.
  Buffers operator()(const auto&... arguments) const {
    return detail::take_results<Result>(handle_.enqueue(List(arguments...).span()));
  }

  /// `into(outputs...)(arguments...)` writes into the caller's buffers or views. The `Buffers` of
  /// an earlier call will do as outputs.
  template <class... Outputs>
  auto into(Outputs&&... outputs) const& {
    return detail::BoundProgram<const dynamic::Program&, Result, Parameters...>(
        handle_, std::forward<Outputs>(outputs)...);
  }
  template <class... Outputs>
  auto into(Outputs&&... outputs) const&& {
    return detail::BoundProgram<dynamic::Program, Result, Parameters...>(
        handle_, std::forward<Outputs>(outputs)...);
  }

  /// For data that does not fit one call. `chunked` lists, from 0, the parameters that arrive in
  /// chunks. Throws, with the reason, if the program cannot be split along them.
  Accumulator<Result(Parameters...)> accumulator(std::vector<int> chunked) const {
    return {*this, std::move(chunked)};
  }

  /// What a call with these arguments would run.
  Plan explain(const auto&... arguments) const {
    return handle_.explain(List(arguments...).span());
  }

  /// Compiles and loads the kernels of such a call, and runs nothing.
  Plan compile(const auto&... arguments) const {
    return handle_.compile(List(arguments...).span());
  }

  /// Compiles them into the kernel cache for a card such as "H100", which need not be present.
  Plan compile_for(std::string_view gpu_model, const auto&... arguments) const {
    return handle_.compile_for(gpu_model, List(arguments...).span());
  }

  /// The same program with the selector overruled.
  Program with(Options options) const { return Program(handle_.with(options)); }

  /// Measures the candidates on these arguments, and records the best in `profile`.
  std::vector<Profile::Trial> tune(Profile& profile, const auto&... arguments) const {
    return profile.tune(handle_, List(arguments...).span());
  }
  /// The same program with the profile's choices, for the calls that it has some for.
  Program tuned(const Profile& profile) const { return Program(handle_.tuned(profile)); }

  /// The text form, which `dynamic::Definition::parse` reads.
  std::string text() const { return handle_.definition().text(); }
  const dynamic::Program& handle() const { return handle_; }

 private:
  using List = detail::ArgumentList<Parameters...>;

  dynamic::Program handle_;
};

namespace detail {

template <class Function, class Returned, class... Declared>
auto trace(Function& function, std::type_identity<std::function<Returned(Declared...)>> /*type*/) {
  static_assert(Value<Returned>,
                "segfold: a traced function must return a traced value, a literal or a tuple");
  using Result = Traced<Returned>;
  const Trace scope;
  // Braces declare the parameters from left to right.
  std::tuple<std::remove_cvref_t<Declared>...> parameters{
      Parameter<std::remove_cvref_t<Declared>>::declare()...};
  const auto result = rebuild<Result>(detail::values_of(std::apply(function, parameters)));
  detail::for_each_leaf(result, []<class T, int Rank>(const Array<T, Rank>& leaf) {
    if constexpr (Struct<T>) {
      builder().result(record_of<T>(), detail::values_of(leaf));
    } else {
      builder().result(detail::value_of(leaf));
    }
  });
  return Program<Result(std::remove_cvref_t<Declared>...)>(dynamic::Program(builder().finish()));
}

}  // namespace detail

/// Traces `function` once, now. Captured values become constants, and kernels compile at first use.
template <class Function>
auto jit(Function function) {
  if constexpr (requires { std::function(function); }) {
    return detail::trace(function, std::type_identity<decltype(std::function(function))>{});
  } else {
    static_assert(detail::never<Function>,
                  "segfold: sf::jit needs the parameters' types, as in [](sf::Array<float, 2> x); "
                  "only lambdas inside it may use auto");
  }
}

}  // namespace segfold
