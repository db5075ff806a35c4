// Lets the sweep call a typed program on operands whose types it does not know.
#pragma once

#include <functional>
#include <tuple>

#include "bench/suite/family.hpp"
#include "segfold/segfold.hpp"

namespace segfold::bench {

template <class T, int Rank>
auto typed_argument(std::type_identity<Array<T, Rank>> /*parameter*/, const Inputs& inputs,
                    std::size_t& next) {
  if constexpr (Rank == 0) {
    return *inputs.count;
  } else {
    return View<T, Rank>(inputs.arrays[next++].view);
  }
}

inline Segments typed_argument(std::type_identity<Segments> /*parameter*/, const Inputs& inputs,
                               std::size_t& /*next*/) {
  return Segments(*inputs.segments);
}

template <class T, int Rank>
auto typed_outputs(std::type_identity<Buffer<T, Rank>> /*result*/,
                   std::span<const Placed> outputs) {
  return View<T, Rank>(outputs.front().view);
}

template <class T>
auto typed_outputs(std::type_identity<Ragged<T>> /*result*/, std::span<const Placed> outputs) {
  return std::tuple{View<T, 1>(outputs[0].view), View<std::int64_t, 1>(outputs[1].view)};
}

template <class... Buffers>
auto typed_outputs(std::type_identity<std::tuple<Buffers...>> /*result*/,
                   std::span<const Placed> outputs) {
  std::size_t count = 0;
  const auto next = [&] { return outputs.subspan(count++); };
  return std::tuple{typed_outputs(std::type_identity<Buffers>{}, next())...};
}

template <class Result, class... Parameters>
Workload workload_of(const Program<Result(Parameters...)>& traced) {
  using Typed = Program<Result(Parameters...)>;
  return {traced.handle(),
          [](const dynamic::Program& handle, const Inputs& inputs,
             std::span<const Placed> outputs) -> std::function<void()> {
            std::size_t next = 0;
            const std::tuple arguments{
                typed_argument(std::type_identity<Parameters>{}, inputs, next)...};
            const auto results =
                typed_outputs(std::type_identity<typename Typed::Buffers>{}, outputs);
            return [=, program = Typed(handle)] { std::apply(program.into(results), arguments); };
          }};
}

template <class Trace>
std::function<const Workload&()> lazily(Trace trace) {
  return once([=] { return workload_of(trace()); });
}

}  // namespace segfold::bench
