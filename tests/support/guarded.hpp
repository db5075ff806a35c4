// Memory on any device, around which no kernel may read or write. On the CPU it touches an
// inaccessible page, and the simulator is told the forbidden bytes. On a real GPU only a stray
// write shows.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "segfold/segfold.hpp"
#include "tests/support/data.hpp"

namespace segfold::test {

/// Where the CPU's inaccessible page is.
enum class Fence { after, before };

/// Those that make a difference on the device.
std::vector<Fence> fences(const Device& device);

class GuardedBytes {
 public:
  /// On a GPU the copy starts `skip` bytes past an aligned address.
  GuardedBytes(const Device& device, std::span<const std::byte> bytes, std::size_t skip,
               Fence fence);

  /// Forbids the bytes between the elements of a view of this memory too.
  void forbid_all_but(const dynamic::View& view) const;
  /// Whether all other bytes are as they were made.
  bool changed_only(const dynamic::View& view) const;

 protected:
  Device device_;
  std::byte* data_ = nullptr;

 private:
  /// For each byte from `first_` on, whether it is in the view.
  std::vector<bool> bytes_in(const dynamic::View& view) const;

  std::vector<std::uint8_t> initial_;  // with the margins
  std::uint8_t* first_ = nullptr;
  std::shared_ptr<void> owner_;
};

template <class T>
class Guarded : public GuardedBytes {
 public:
  Guarded(const Device& device, const std::vector<T>& values, int skip = 0,
          Fence fence = Fence::after)
      : GuardedBytes(device, std::as_bytes(std::span(values)), skip * sizeof(T), fence),
        size_(std::ssize(values)) {}

  T* data() const { return reinterpret_cast<T*>(data_); }
  View<T, 1> view() const { return view(size_); }
  auto view(std::integral auto extent, std::integral auto... more) const {
    return device_.view(data(), extent, more...);
  }

 private:
  std::int64_t size_;
};

/// Whole numbers from 0 to 100.
template <class T>
struct GuardedMatrix {
  GuardedMatrix(const Device& device, Matrix shape, Fence fence = Fence::after, int seed = 1)
      : memory(device, whole_numbers<T>(shape.rows * (shape.length + shape.gap), 0, 100, seed),
               shape.skip, fence),
        view(memory.view(shape.rows, shape.length)) {
    if (shape.gap == 0) return;
    view = view.with_strides(shape.length + shape.gap, 1);
    memory.forbid_all_but(view.handle());
  }

  bool changed_only_inside() const { return memory.changed_only(view.handle()); }

  Guarded<T> memory;
  View<T, 2> view;
};

}  // namespace segfold::test
