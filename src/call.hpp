// Runs a program whose sizes the host knows, or has bounds for. It is inline, so that a warm call
// is one function.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "src/program_state.hpp"

namespace segfold::runtime {

/// Enough for most programs, whose calls then allocate nothing.
inline constexpr std::size_t slots_on_stack = 96;

/// Whether the address range of an output meets that of an earlier output, or of an argument
/// that it does not alias.
inline bool may_overlap(const Prepared& prepared, dynamic::Arguments arguments,
                        dynamic::Outputs outputs) {
  const auto view = [&](std::size_t operand) {
    return operand < arguments.size() ? view_of(arguments[operand])
                                      : outputs[operand - arguments.size()];
  };
  for (std::size_t output = arguments.size(); output < prepared.spans.size(); ++output) {
    for (std::size_t other = 0; other < output; ++other) {
      if (view(other) == nullptr) continue;
      const std::int64_t distance = reinterpret_cast<std::intptr_t>(view(other)->data) -
                                    reinterpret_cast<std::intptr_t>(view(output)->data);
      const Span a = prepared.spans[output];
      const Span b = prepared.spans[other];
      if (a.begin < distance + b.end && distance + b.begin < a.end &&
          (other >= arguments.size() || !is_alias(*view(output), arguments[other])))
        return true;
    }
  }
  return false;
}

template <class OutputAddress>
void launch(const ProgramState& state, const Prepared& prepared, const dynamic::Device& device,
            dynamic::Arguments arguments, int result_count, OutputAddress output_address,
            void* faults = nullptr) {
  namespace slot = codegen::slot;
  const auto argument_count = static_cast<int>(arguments.size());
  const std::size_t count = slot::result(argument_count, result_count);
  std::array<std::uint64_t, slots_on_stack> few;
  std::vector<std::uint64_t> many(count > few.size() ? count : 0);
  const std::span slots(many.empty() ? few.data() : many.data(), count);

  std::fill_n(slots.begin(), slot::argument(0), 0);
  slots[slot::faults] = reinterpret_cast<std::uintptr_t>(faults);
  for (int index = 0; index < argument_count; ++index) {
    const dynamic::View* view = view_of(arguments[index]);
    slots[slot::argument(index)] =
        view != nullptr ? reinterpret_cast<std::uintptr_t>(view->data) : 0;
    slots[slot::scalar(index)] =
        view != nullptr ? 0 : state.signature().scalar_bits(index, arguments[index]);
  }
  for (int index = 0; index < result_count; ++index) {
    slots[slot::result(argument_count, index)] =
        reinterpret_cast<std::uintptr_t>(output_address(index));
  }
  prepared.plan->loaded->run(device.stream, slots, codegen::Numbers(prepared.numbers.data()));
}

inline const dynamic::Buffer& memory_of(const dynamic::Buffer& buffer) { return buffer; }
inline const dynamic::Buffer& memory_of(const dynamic::LazyBuffer& buffer) { return buffer.room; }

/// Into new buffers, for a call that was prepared without outputs.
template <class Result = dynamic::LazyBuffer>
std::vector<Result> call_prepared(const ProgramState& state, const Prepared& prepared,
                                  const dynamic::Device& device, dynamic::Arguments arguments) {
  std::vector<Result> results;
  results.reserve(prepared.plan->results.size());
  for (const ResultShape& shape : prepared.plan->results)
    results.push_back({device.empty(shape.element, prepared.extents_of(results.size()))});
  launch(state, prepared, device, arguments, static_cast<int>(results.size()),
         [&](int index) { return memory_of(results[index]).view.data; });
  return results;
}

/// A GPU reports a fault in `faults` and not to the stream, unless that is null.
inline void call_into(ProgramState& state, const dynamic::Device& device, dynamic::Outputs outputs,
                      dynamic::Arguments arguments, void* faults = nullptr) {
  const Prepared& prepared = state.prepare(*device.backend, arguments, outputs);
  if (may_overlap(prepared, arguments, outputs))
    state.signature().check_overlaps(arguments, outputs);
  launch(
      state, prepared, device, arguments, static_cast<int>(outputs.size()),
      [&](int index) { return outputs[index]->data; }, faults);
}

}  // namespace segfold::runtime
