// Typed arrays in device memory.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "segfold/dynamic/memory.hpp"

namespace segfold {

class Device;

namespace detail {

/// `std::vector<bool>` has no contiguous storage.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;

/// Calls `work`, which copies elements on the host, and makes a lack of memory an `Error`.
template <class Work>
auto with_host_memory(const char* operation, Work work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {     // NOLINT(bugprone-empty-catch): reported below
  } catch (const std::length_error&) {  // NOLINT(bugprone-empty-catch)
  }
  throw Error(std::string(operation) + ": out of memory for a copy of the elements on the host");
}

}  // namespace detail

/// An array on a device. One made from a pointer borrows its memory, and one made from a `Buffer`
/// shares it. A `View<const T, Rank>` cannot be an output.
template <class T, int Rank>
class View {
 public:
  using value_type = std::remove_const_t<T>;
  static constexpr int rank = Rank;

  View() {
    memory_.room.view.element = element_type_of<T>;
    memory_.room.view.rank = Rank;
  }

  explicit View(const dynamic::View& view, std::shared_ptr<void> owner = {})
      : View(dynamic::LazyBuffer{{view, std::move(owner)}}) {}

  explicit View(dynamic::LazyBuffer&& memory) : memory_(std::move(memory)) {
    const dynamic::View& view = memory_.room.view;
    if (view.element != element_type_of<T> || view.rank != Rank) {
      throw Error("sf::View: expected " + std::string(name_of(type_of<T>)) + " of rank " +
                  std::to_string(Rank) + ", but the dynamic view has " +
                  std::string(name_of(view.element.type)) + " of rank " +
                  std::to_string(view.rank));
    }
  }

  // NOLINTBEGIN(google-explicit-constructor): gains const as a pointer does
  template <class Writable>
  requires std::same_as<const Writable, T> View(const View<Writable, Rank>& view)
      : memory_(view.memory_) {}
  // NOLINTEND(google-explicit-constructor)

  /// A move would leave its source with the pointer and without the memory, so views only copy.
  View(const View&) = default;
  View& operator=(const View&) = default;
  ~View() = default;

  /// The same memory, with strides that count elements. They may be zero or negative.
  View with_strides(std::integral auto... strides) const {
    static_assert(sizeof...(strides) == Rank, "segfold: give one stride for each axis");
    dynamic::View strided = handle();
    strided.strides = {static_cast<std::int64_t>(strides)...};
    return View(strided, memory_.room.owner);
  }

  /// A pointer into the device's memory.
  T* data() const { return static_cast<T*>(memory_.room.view.data); }
  /// If a result's extents depend on data, the first use of them synchronises.
  std::int64_t size() const { return handle().size(); }
  std::int64_t extent(int axis) const { return handle().extents[checked(axis)]; }
  std::int64_t stride(int axis) const { return memory_.room.view.strides[checked(axis)]; }
  Device device() const;
  /// Like `data()`, it does not keep the memory alive.
  const dynamic::View& handle() const { return memory_.view(); }
  /// Null if the memory is borrowed.
  const std::shared_ptr<void>& owner() const { return memory_.room.owner; }
  dynamic::Buffer owning_handle() const { return {handle(), owner()}; }

  /// Synchronises, and copies the elements to the host in row-major order.
  std::vector<value_type> to_vector() const {
    return detail::with_host_memory("to_vector", [this]() -> std::vector<value_type> {
      std::vector<detail::Stored<value_type>> elements(static_cast<std::size_t>(size()));
      handle().download(elements.data());
      if constexpr (std::is_same_v<value_type, bool>) {
        return {elements.begin(), elements.end()};
      } else {
        return elements;
      }
    });
  }

  /// Synchronises, and returns the one element.
  value_type item() const {
    static_assert(Rank == 0, "segfold: item() needs rank 0; use to_vector()");
    value_type element{};
    handle().download(&element);
    return element;
  }

 protected:
  /// Leaves `other` without its memory.
  void take(View& other) noexcept { memory_ = std::move(other.memory_); }

 private:
  template <class, int>
  friend class View;

  static std::size_t checked(int axis) {
    if (axis < 0 || axis >= Rank) {
      throw Error("sf::View: there is no axis " + std::to_string(axis) + " at rank " +
                  std::to_string(Rank));
    }
    return static_cast<std::size_t>(axis);
  }

  dynamic::LazyBuffer memory_;
};

/// Owned memory on a device. Its copies and views share it, and the last of them frees it.
template <class T, int Rank>
class Buffer : public View<T, Rank> {
 public:
  Buffer() = default;
  explicit Buffer(dynamic::Buffer buffer) : View<T, Rank>(buffer.view, std::move(buffer.owner)) {}
  explicit Buffer(dynamic::LazyBuffer&& buffer) : View<T, Rank>(std::move(buffer)) {}

  Buffer(const Buffer&) = default;
  /// Leaves `other` with no device, so that using it is an error and not a dangling pointer.
  Buffer(Buffer&& other) noexcept {
    this->take(other);
    other = Buffer();
  }
  Buffer& operator=(Buffer other) noexcept {
    this->take(other);
    return *this;
  }
  ~Buffer() = default;

  View<T, Rank> view() const { return *this; }
};

}  // namespace segfold
