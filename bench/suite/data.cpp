#include "bench/suite/data.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

namespace segfold::bench {
namespace {

/// In huge pages where the system has them, as NumPy's arrays are.
std::shared_ptr<std::byte> allocate_host(std::int64_t bytes) {
  constexpr std::int64_t huge_page = 2 << 20;
  const std::int64_t rounded = (bytes / huge_page + 1) * huge_page;
  void* memory = std::aligned_alloc(huge_page, rounded);
  if (memory == nullptr) {
    throw Error("no memory for " + std::to_string(bytes) + " bytes of data: try a smaller --size");
  }
  madvise(memory, rounded, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), std::free};
}

}  // namespace

Block::Block(const dynamic::Device& device, std::int64_t size, const Source& source,
             std::int64_t count)
    : key(source.key), bytes(size), host(allocate_host(size)) {
  if (source.fill) source.fill(host.get(), count);
  const std::int64_t extents[] = {bytes};
  if (device.is_cpu()) {
    on_device = {device.view(Type::u8, host.get(), extents, true), host};
  } else if (source.fill) {
    on_device = device.upload(Type::u8, host.get(), bytes, extents);
  } else {
    on_device = device.empty(Type::u8, extents);
  }
}

Placed::Placed(const Operand& operand, std::shared_ptr<const Block> home, std::int64_t first_byte)
    : block(std::move(home)), host(block->host.get() + first_byte) {
  const dynamic::View& whole = block->on_device.view;
  view = whole.device.view(operand.element, static_cast<std::byte*>(whole.data) + first_byte,
                           operand.extents, true);
  if (operand.pitch != 0) view.strides[0] = operand.pitch;
}

std::vector<dynamic::Argument> Inputs::arguments() const {
  std::vector<dynamic::Argument> result;
  if (segments) result.emplace_back(*segments);
  for (const Placed& array : arrays) result.emplace_back(array.view);
  if (count) result.emplace_back(Literal::of(*count));
  return result;
}

std::function<void()> runtime_call(const dynamic::Program& program, const Inputs& inputs,
                                   std::span<const Placed> outputs) {
  std::vector<const dynamic::View*> views;
  for (const Placed& output : outputs) views.push_back(&output.view);
  return [program, views, arguments = inputs.arguments()] { program.into(views, arguments); };
}

Data::Data(const dynamic::Device& device, std::span<const Case> cases, bool values)
    : device_(device), values_(values) {
  const auto add = [&](const Operand& operand) {
    Demand& demand = demands_[operand.source.key];
    demand.elements = std::max(demand.elements, operand.reach());
    ++demand.readers;
  };
  for (const Case& item : cases) {
    if (item.offsets) add(*item.offsets);
    for (const Operand& input : item.inputs) add(input);
  }
}

Placed Data::place(const Operand& operand, bool values) {
  Demand& demand = demands_.at(operand.source.key);
  if (!demand.block) {
    demand.block = std::make_shared<Block>(device_, demand.elements * operand.element.bytes,
                                           values ? operand.source : Source{}, demand.elements);
  }
  Placed placed(operand, demand.block, operand.skip * operand.element.bytes);
  if (--demand.readers <= 0) demand.block.reset();
  return placed;
}

Inputs Data::take(const Case& item) {
  Inputs inputs;
  if (item.offsets) {
    inputs.offsets = place(*item.offsets, true);
    inputs.segments = dynamic::Segments::from_offsets(inputs.offsets->view);
  }
  for (const Operand& input : item.inputs) inputs.arrays.push_back(place(input, values_));
  inputs.count = item.count;
  return inputs;
}

}  // namespace segfold::bench
