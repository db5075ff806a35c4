#include "src/accumulator/transaction.hpp"

#include <atomic>
#include <boost/container/small_vector.hpp>
#include <cstddef>

#include "ir/fail.hpp"
#include "src/call.hpp"
#include "src/embedder.hpp"
#include "src/fault_records.hpp"

namespace segfold::runtime {
namespace {

using dynamic::Buffer;
using dynamic::Primitive;
using dynamic::Value;
using dynamic::Values;
using dynamic::View;
using OutputList = boost::container::small_vector<const View*, 16>;

constexpr ElementType fault_element{Type::record, sizeof(sf::FaultRecord)};
constexpr std::array<std::int64_t, 1> fault_extents{sizeof(FaultRecords) / sizeof(sf::FaultRecord)};
constexpr std::size_t site_field = 1;

dynamic::Record fault_record() {
  return {fault_element.bytes,
          {{Type::u32, offsetof(sf::FaultRecord, claims)},
           {Type::u32, offsetof(sf::FaultRecord, site)},
           {Type::i64, offsetof(sf::FaultRecord, culprit)}}};
}

void clear(const View& faults) {
  static const auto& zeros = *new dynamic::Program([] {
    dynamic::Builder builder;
    Values fields;
    for (const dynamic::Field field : fault_record().fields) {
      fields.push_back(builder.broadcast(builder.constant(Literal::of(0), field.type),
                                         builder.constant(Literal::of(fault_extents[0]))));
    }
    builder.result(fault_record(), fields);
    return builder.finish();
  }());
  zeros.into({&faults}, {});
}

/// Gives the buffer memory that no copy of the accumulator reads.
void make_own(Buffer& buffer, const dynamic::Device& device, ElementType element,
              std::span<const std::int64_t> extents) {
  if (buffer.owner.use_count() != 1) buffer = device.empty(element, extents);
  std::atomic_thread_fence(std::memory_order_acquire);
}

}  // namespace

dynamic::Definition commit_program(const ir::Program& step) {
  dynamic::Builder builder;
  const Values records = builder.parameter(fault_record(), 1);
  const Value is_set = builder.apply(
      Primitive::not_equal, {records[site_field], builder.constant(Literal::of(0), Type::u32)});
  const Value failed =
      builder.apply(Primitive::bit_or, {builder.gather(is_set, builder.constant(Literal::of(0))),
                                        builder.gather(is_set, builder.constant(Literal::of(1)))});
  for (const ir::Result& result : step.results) {
    const int rank = step.rank(result.values[0]);
    const Value before = builder.parameter(result.element.type, rank);
    const Value after = builder.parameter(result.element.type, rank);
    builder.result(builder.apply(Primitive::select, {failed, before, after}));
  }
  // A filter writes nothing where there is no fault, so the stream's records keep what they hold.
  builder.result(fault_record(), builder.filter(records, is_set));
  return builder.finish();
}

void advance(const SplitProgram& program, ProgramState& step, dynamic::Arguments arguments,
             AccumulatorState& state) {
  const dynamic::Device& device = state.device;
  if (device.backend->is_capturing(device.stream))
    fail("an accumulator cannot be changed on a stream that is capturing a graph");

  if (program.split.grows) {
    std::vector<Buffer> grown;
    for (const dynamic::LazyBuffer& array : step.data_sizes(arguments)->call(device, arguments))
      grown.push_back({array.view(), array.room.owner});
    state.arrays = std::move(grown);
    return;
  }

  OutputList outputs;
  state.spare.resize(state.arrays.size());
  for (Buffer& spare : state.spare) {
    const View& like = state.arrays[outputs.size()].view;
    make_own(spare, device, like.element, {like.extents.data(), std::size_t(like.rank)});
    outputs.push_back(&spare.view);
  }
  void* const of_stream = device.backend->fault_records(device.stream);
  const dynamic::Outputs next(outputs.data(), outputs.size());
  if (of_stream != nullptr && !state.faults.owner) {
    Buffer faults = device.empty(fault_element, fault_extents);
    clear(faults.view);
    state.faults = std::move(faults);
  }

  const auto unsafe_calls = calls_that_may_fault;
  if (const DataSizes* sizes = step.data_sizes(arguments)) {
    sizes->call_into(device, next, arguments, state.faults.view.data);
  } else {
    call_into(step, device, next, arguments, state.faults.view.data);
  }
  if (of_stream != nullptr && calls_that_may_fault != unsafe_calls) {
    std::vector<dynamic::Argument> choices{state.faults};
    for (std::size_t at = 0; at < outputs.size(); ++at)
      choices.insert(choices.end(), {state.arrays[at], state.spare[at]});
    const View pending = device.view(fault_element, of_stream, fault_extents, true);
    outputs.push_back(&pending);
    program.commit.into({outputs.data(), outputs.size()}, choices);
    clear(state.faults.view);
  }
  std::swap(state.arrays, state.spare);
}

}  // namespace segfold::runtime
