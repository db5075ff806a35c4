#include "tests/support/guarded.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "src/simulator/simulator.hpp"
#include "tests/support/devices.hpp"

namespace segfold::test {
namespace {

/// After the last element on a GPU. No vector is as long.
constexpr std::size_t margin = 64;
constexpr std::uint8_t filler = 0x5a;

std::shared_ptr<void> between_inaccessible_pages(std::size_t bytes, Fence fence) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t open = (bytes + page - 1) / page * page;
  const std::size_t all = open + 2 * page;
  void* pages = mmap(nullptr, all, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw Error("cannot map guarded pages");
  std::byte* first = static_cast<std::byte*>(pages) + page;
  if (mprotect(first, open, PROT_READ | PROT_WRITE) != 0) throw Error("cannot open guarded pages");
  return {fence == Fence::after ? first + open - bytes : first, [=](void*) { munmap(pages, all); }};
}

void forbid(const Device& device, const std::uint8_t* first, std::size_t bytes) {
  if constexpr (SEGFOLD_HAS_CUDA) {
    if (is_simulated(device) && bytes > 0) simulator::forbid(first, bytes);
  }
}

}  // namespace

std::vector<Fence> fences(const Device& device) {
  return by_device<std::vector<Fence>>(device, {Fence::after, Fence::before}, {Fence::after});
}

GuardedBytes::GuardedBytes(const Device& device, std::span<const std::byte> bytes, std::size_t skip,
                           Fence fence)
    : device_(device) {
  const std::size_t before = device.is_cpu() ? 0 : skip;
  const std::size_t after = device.is_cpu() ? 0 : margin;
  initial_.assign(before + bytes.size() + after, filler);
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(initial_.data()) + before);
  if (device.is_cpu()) {
    owner_ = between_inaccessible_pages(bytes.size(), fence);
    first_ = static_cast<std::uint8_t*>(owner_.get());
    std::ranges::copy(initial_, first_);
  } else {
    const auto buffer = device.upload(initial_);
    owner_ = buffer.owning_handle().owner;
    first_ = buffer.data();
  }
  data_ = reinterpret_cast<std::byte*>(first_ + before);
  forbid(device, first_, before);
  forbid(device, first_ + before + bytes.size(), after);
}

std::vector<bool> GuardedBytes::bytes_in(const dynamic::View& view) const {
  std::vector<bool> is_inside(initial_.size());
  for (std::int64_t index = 0, size = view.size(); index < size; ++index) {
    std::int64_t offset = 0;
    for (std::int64_t axis = 0, rest = index; axis < view.rank; rest /= view.extents[axis++])
      offset += rest % view.extents[axis] * view.strides[axis];
    const auto start = static_cast<std::uint8_t*>(view.data) - first_ + offset * view.element.bytes;
    std::fill_n(is_inside.begin() + start, view.element.bytes, true);
  }
  return is_inside;
}

void GuardedBytes::forbid_all_but(const dynamic::View& view) const {
  if (!is_simulated(device_)) return;
  const std::vector<bool> is_inside = bytes_in(view);
  for (auto next = is_inside.begin(); next != is_inside.end();) {
    const auto gap = std::find(next, is_inside.end(), false);
    next = std::find(gap, is_inside.end(), true);
    forbid(device_, first_ + (gap - is_inside.begin()), next - gap);
  }
}

bool GuardedBytes::changed_only(const dynamic::View& view) const {
  const std::vector<bool> is_inside = bytes_in(view);
  const auto now = device_.view(first_, initial_.size()).to_vector();
  for (std::size_t byte = 0; byte < now.size(); ++byte) {
    if (!is_inside[byte] && now[byte] != initial_[byte]) return false;
  }
  return true;
}

}  // namespace segfold::test
