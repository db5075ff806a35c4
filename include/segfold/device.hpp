#pragma once

#include <array>
#include <initializer_list>
#include <iterator>
#include <string>
#include <vector>

#include "segfold/buffer.hpp"
#include "segfold/language/elements.hpp"
#include "segfold/segments.hpp"

namespace segfold {

/// The runs of equal keys, and the key of each.
template <class Key>
struct Groups {
  Segments segments;
  Buffer<Key, 1> keys;
};

/// A device and one of its streams. It is a small handle, to be copied freely.
class Device {
 public:
  explicit Device(dynamic::Device handle) : handle_(handle) {}

  /// A GPU if there is one that can be used, else the CPU. `SEGFOLD_DEVICE=cuda|cpu|sim` overrules
  /// that.
  static Device best() { return Device(dynamic::Device::best()); }
  static Device cpu() { return Device(dynamic::Device::cpu()); }
  static Device cuda(int ordinal = 0) { return Device(dynamic::Device::cuda(ordinal)); }
  /// Runs the CUDA kernels on the host, slowly and strictly, to find faults.
  static Device simulator() { return Device(dynamic::Device::simulator()); }

  /// The same device on the caller's `cudaStream_t`.
  Device on_stream(void* stream) const { return Device({handle_.backend, stream}); }
  /// Waits for the stream, and raises pending errors.
  void synchronize() const { handle_.synchronize(); }

  std::string name() const { return handle_.name(); }
  bool is_cpu() const { return handle_.is_cpu(); }
  const dynamic::Device& handle() const { return handle_; }
  bool operator==(const Device&) const = default;

  /// Uninitialised, in row-major order.
  template <class T>
  auto empty(std::integral auto... extents) const {
    return Buffer<T, sizeof...(extents)>(handle_.empty(element<T>(), shape(extents...)));
  }

  /// Copies a range, which must fill the extents. Without extents the rank is 1.
  template <class Range>
  requires(!Element<Range>) auto upload(const Range& range, std::integral auto... extents) const {
    using T = std::iter_value_t<decltype(std::begin(range))>;
    if constexpr (requires { std::data(range); }) {
      return copy<T>(std::data(range), std::ssize(range), extents...);
    } else {
      const auto elements = detail::with_host_memory("upload", [&] {
        std::vector<detail::Stored<T>> copies;
        if constexpr (requires { std::size(range); }) copies.reserve(std::size(range));
        for (auto item = std::begin(range); item != std::end(range); ++item)
          copies.push_back(*item);
        return copies;
      });
      return copy<T>(elements.data(), std::ssize(elements), extents...);
    }
  }

  template <class T>
  auto upload(std::initializer_list<T> list, std::integral auto... extents) const {
    return copy<T>(list.begin(), std::ssize(list), extents...);
  }

  /// Copies one element into a buffer of rank 0.
  template <Element T>
  Buffer<T, 0> upload(const T& value) const {
    return Buffer<T, 0>(handle_.upload(element<T>(), &value, 1, {}));
  }

  /// Borrows row-major memory that is on this device. Nothing is checked until it is used.
  template <class T>
  auto view(T* data, std::integral auto... extents) const {
    return View<T, sizeof...(extents)>(
        handle_.view(element<T>(), data, shape(extents...), !std::is_const_v<T>));
  }

  /// From offsets, one more than there are segments. Synchronises to check them, and keeps a copy.
  template <std::integral T>
  Segments segments(const View<T, 1>& offsets) const {
    return Segments(dynamic::Segments::from_offsets(here(offsets.handle())));
  }

  template <std::integral T>
  Segments segments_from_lengths(const View<T, 1>& lengths) const {
    return Segments(dynamic::Segments::from_lengths(here(lengths.handle())));
  }

  template <std::integral T>
  auto segments_from_sorted_keys(const View<T, 1>& keys) const {
    using Key = std::remove_const_t<T>;
    dynamic::Buffer distinct;
    Segments runs(dynamic::Segments::from_sorted_keys(here(keys.handle()), distinct));
    return Groups<Key>{std::move(runs), Buffer<Key, 1>(std::move(distinct))};
  }

  /// Borrows contiguous offsets without waiting or checking. When they are used they are clamped
  /// to `element_count`.
  template <std::integral T>
  Segments segments_unchecked(const View<T, 1>& offsets, std::int64_t element_count) const {
    return Segments(
        dynamic::Segments::unchecked(here(offsets.handle()), element_count, offsets.owner()));
  }

 private:
  template <class T>
  static constexpr ElementType element() {
    static_assert(Element<std::remove_const_t<T>>,
                  "segfold: a device holds bool, integers, float, double, sf::Half, sf::BFloat16 "
                  "and Boost.Hana structs");
    return element_type_of<T>;
  }

  template <class... Extents>
  static std::array<std::int64_t, sizeof...(Extents)> shape(Extents... extents) {
    return {static_cast<std::int64_t>(extents)...};
  }

  template <class T, class... Extents>
  auto copy(const void* data, std::int64_t count, Extents... extents) const {
    if constexpr (sizeof...(Extents) == 0) {
      return copy<T>(data, count, count);
    } else {
      return Buffer<T, sizeof...(Extents)>(
          handle_.upload(element<T>(), data, count, shape(extents...)));
    }
  }

  /// The view on this device's stream.
  dynamic::View here(dynamic::View view) const {
    if (view.device.backend != handle_.backend) {
      throw Error("segments: the array is not on " + name() + "; upload it there first");
    }
    view.device = handle_;
    return view;
  }

  dynamic::Device handle_;
};

template <class T, int Rank>
Device View<T, Rank>::device() const {
  return Device(memory_.room.view.device);
}

}  // namespace segfold
