// The handles of dynamic/memory.hpp: devices, views and buffers.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include "ir/fail.hpp"
#include "ir/sizes.hpp"
#include "segfold/dynamic/program.hpp"
#include "src/backend.hpp"
#include "src/views.hpp"

namespace segfold::dynamic {
namespace {

/// Each transfer from a GPU waits some microseconds, so more of them cost more than a kernel does.
constexpr std::int64_t most_transfers = 256;

runtime::Backend& backend_of(const Device& device) {
  if (device.backend == nullptr) fail("the device handle is empty. Get one from Device::best()");
  return *device.backend;
}

Device gpu_or_cpu() {
  try {
    return Device::cuda();
  } catch (const Error&) {
    return Device::cpu();
  }
}

/// The number of trailing axes that lie in memory as in a row-major array.
int dense_axes(const View& view) {
  std::int64_t stride = 1;
  int axis = view.rank;
  for (; axis > 0 && (view.extents[axis - 1] == 1 || view.strides[axis - 1] == stride); --axis) {
    stride *= view.extents[axis - 1];
  }
  return view.rank - axis;
}

/// A row-major copy, made on the view's device.
Buffer dense_copy(const View& view) {
  // A struct is copied as the widest words that its address allows.
  const int word =
      1 << std::countr_zero(reinterpret_cast<std::uintptr_t>(view.data) | view.element.bytes | 8);
  Record record{view.element.bytes, {}};
  for (int offset = 0; offset < record.bytes; offset += word) {
    record.fields.push_back(
        {static_cast<Type>(int(Type::u8) + std::countr_zero(unsigned(word))), offset});
  }
  Builder builder;
  builder.result(record, builder.parameter(record, view.rank));
  View words = view;
  words.element.type = Type::record;
  return Program(builder.finish())({words})[0];
}

}  // namespace

Device Device::best() {
  const char* variable = std::getenv("SEGFOLD_DEVICE");
  const std::string_view choice = variable != nullptr ? variable : "";
  if (choice == "cuda") return cuda();
  if (choice == "cpu") return cpu();
  if (choice == "sim") return simulator();
  if (!choice.empty())
    fail("SEGFOLD_DEVICE is \"{}\". Set it to cuda, cpu or sim, or unset it", choice);
  static const Device found = gpu_or_cpu();
  return found;
}

Device Device::cpu() { return {&runtime::cpu_backend()}; }

Device Device::cuda(int ordinal) { return {&runtime::cuda_backend(ordinal)}; }

Device Device::simulator() { return {&runtime::simulator_backend()}; }

std::string Device::name() const { return codegen::name_of(backend_of(*this).target()); }

bool Device::is_cpu() const {
  return std::holds_alternative<codegen::Cpu>(backend_of(*this).target());
}

void Device::synchronize() const { backend_of(*this).synchronize(stream); }

View Device::view(ElementType element, const void* data, std::span<const std::int64_t> extents,
                  bool writable) const {
  if (extents.size() > max_rank)
    fail("a view has rank {}, and the limit is {}", extents.size(), max_rank);
  View made{*this, const_cast<void*>(data), element, static_cast<int>(extents.size()), writable};
  std::uint64_t stride = 1;  // may wrap: the extents are checked when the view is used
  for (std::size_t axis = extents.size(); axis-- > 0; stride *= extents[axis]) {
    made.extents[axis] = extents[axis];
    made.strides[axis] = static_cast<std::int64_t>(stride);
  }
  return made;
}

Buffer Device::empty(ElementType element, std::span<const std::int64_t> extents) const {
  Buffer buffer{view(element, nullptr, extents, true), nullptr};
  std::int64_t bytes = 0;
  if (element.bytes <= 0) fail("an element must have at least one byte, not {}", element.bytes);
  if (__builtin_mul_overflow(buffer.view.size(), element.bytes, &bytes)) {
    fail("out of memory: {} elements of {} bytes do not fit in any address space",
         buffer.view.size(), element.bytes);
  }
  runtime::Backend& owner = backend_of(*this);
  if (bytes > 0) buffer.owner = owner.allocate(bytes, stream);
  buffer.view.data = buffer.owner.get();
  return buffer;
}

Buffer Device::upload(ElementType element, const void* data, std::int64_t count,
                      std::span<const std::int64_t> extents) const {
  const std::int64_t size = view(element, data, extents, false).size();
  if (size != count)
    fail("upload: the range has {} elements, but the extents ({}) need {}", count,
         fmt::join(extents, ", "), size);
  if (data == nullptr && count > 0)
    fail("upload: the data is a null pointer, but has {} elements", count);
  Buffer buffer = empty(element, extents);
  if (count > 0) backend->upload(buffer.view.data, data, count * element.bytes, stream);
  return buffer;
}

std::int64_t View::size() const {
  if (rank < 0 || rank > max_rank)
    fail("a view has rank {}, and ranks go from 0 to {}", rank, max_rank);
  const std::span used(extents.data(), rank);
  if (std::ranges::any_of(used, [](std::int64_t extent) { return extent < 0; })) {
    fail("an extent of ({}) is negative", fmt::join(used, ", "));
  }
  return ir::checked_product(used);
}

void View::download(void* destination) const {
  runtime::check_pointer(*this, 1, "the view to download");
  device.synchronize();
  const std::int64_t count = size();
  if (count == 0) return;

  // One copy per dense run, since nothing between the runs may be read.
  const int outer_rank = rank - dense_axes(*this);
  const std::int64_t runs = ir::checked_product({extents.data(), std::size_t(outer_rank)});
  if (runs > most_transfers && !device.is_cpu())
    return dense_copy(*this).view.download(destination);
  const std::int64_t run_bytes = count / runs * element.bytes;
  for (std::int64_t run = 0; run < runs; ++run) {
    std::int64_t offset = 0;
    std::int64_t rest = run;
    for (int axis = outer_rank; axis-- > 0; rest /= extents[axis])
      offset += rest % extents[axis] * strides[axis];
    device.backend->download(static_cast<std::byte*>(destination) + run * run_bytes,
                             static_cast<const std::byte*>(data) + offset * element.bytes,
                             run_bytes, device.stream);
  }
}

}  // namespace segfold::dynamic
