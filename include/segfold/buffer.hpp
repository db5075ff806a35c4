// Typed arrays in device memory.
#pragma once

#include <concepts>
#include <cstdint>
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

}  // namespace detail

/// Borrowed memory on a device. A `View<const T, Rank>` cannot be an output.
template <class T, int Rank>
class View {
 public:
  using value_type = std::remove_const_t<T>;
  static constexpr int rank = Rank;

  View() {
    view_.element = element_type_of<T>;
    view_.rank = Rank;
  }

  explicit View(const dynamic::View& view) : view_(view) {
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
      : view_(view.handle()) {}
  // NOLINTEND(google-explicit-constructor)

  /// The same memory, with strides that count elements. They may be zero or negative.
  View with_strides(std::integral auto... strides) const {
    static_assert(sizeof...(strides) == Rank, "segfold: give one stride for each axis");
    View strided = *this;
    strided.view_.strides = {static_cast<std::int64_t>(strides)...};
    return strided;
  }

  /// A pointer into the device's memory.
  T* data() const { return static_cast<T*>(view_.data); }
  std::int64_t size() const { return view_.size(); }
  std::int64_t extent(int axis) const { return view_.extents[checked(axis)]; }
  std::int64_t stride(int axis) const { return view_.strides[checked(axis)]; }
  Device device() const;
  const dynamic::View& handle() const { return view_; }

  /// Synchronises, and copies the elements to the host in row-major order.
  std::vector<value_type> to_vector() const {
    std::vector<detail::Stored<value_type>> elements(static_cast<std::size_t>(size()));
    view_.download(elements.data());
    if constexpr (std::is_same_v<value_type, bool>) {
      return {elements.begin(), elements.end()};
    } else {
      return elements;
    }
  }

  /// Synchronises, and returns the one element.
  value_type item() const {
    static_assert(Rank == 0, "segfold: item() needs rank 0; use to_vector()");
    value_type element{};
    view_.download(&element);
    return element;
  }

 private:
  static std::size_t checked(int axis) {
    if (axis < 0 || axis >= Rank) {
      throw Error("sf::View: there is no axis " + std::to_string(axis) + " at rank " +
                  std::to_string(Rank));
    }
    return static_cast<std::size_t>(axis);
  }

  dynamic::View view_;
};

/// Owned memory on a device. Copies share it, and the last one frees it.
template <class T, int Rank>
class Buffer : public View<T, Rank> {
 public:
  Buffer() = default;
  explicit Buffer(dynamic::Buffer buffer)
      : View<T, Rank>(buffer.view), owner_(std::move(buffer.owner)) {}

  Buffer(const Buffer&) = default;
  /// Leaves `other` with no device, so that using it is an error and not a dangling pointer.
  Buffer(Buffer&& other) noexcept
      : View<T, Rank>(std::exchange<View<T, Rank>>(other, {})), owner_(std::move(other.owner_)) {}
  Buffer& operator=(Buffer other) noexcept {
    View<T, Rank>::operator=(other);
    owner_ = std::move(other.owner_);
    return *this;
  }
  ~Buffer() = default;

  /// Does not keep the memory alive.
  View<T, Rank> view() const { return *this; }
  dynamic::Buffer owning_handle() const { return {this->handle(), owner_}; }

 private:
  std::shared_ptr<void> owner_;
};

}  // namespace segfold
