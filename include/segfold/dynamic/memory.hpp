// Untyped handles to device memory. The typed `Device`, `View` and `Buffer` wrap them.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "segfold/types.hpp"

namespace segfold::runtime {
class Backend;
template <class Value>
class Lazy;
struct SegmentsData;
}  // namespace segfold::runtime

namespace segfold::dynamic {

struct View;
struct Buffer;

/// A device and one of its streams. Devices live until the process ends.
struct SEGFOLD_API Device {
  runtime::Backend* backend = nullptr;
  void* stream = nullptr;

  /// A GPU if there is one, else the CPU. `SEGFOLD_DEVICE=cuda|cpu|sim` overrules that.
  static Device best();
  static Device cpu();
  static Device cuda(int ordinal = 0);
  static Device simulator();

  std::string name() const;
  bool is_cpu() const;
  /// Waits for the stream, and raises pending errors.
  void synchronize() const;

  Buffer empty(ElementType element, std::span<const std::int64_t> extents) const;
  /// Has read the `count` elements when it returns. They must fill the extents.
  Buffer upload(ElementType element, const void* data, std::int64_t count,
                std::span<const std::int64_t> extents) const;
  /// Borrows row-major memory. Nothing is checked until it is used.
  View view(ElementType element, const void* data, std::span<const std::int64_t> extents,
            bool writable) const;

  bool operator==(const Device&) const = default;
};

struct SEGFOLD_API View {
  Device device;
  void* data = nullptr;
  ElementType element;
  int rank = 0;
  bool writable = false;
  std::array<std::int64_t, max_rank> extents{};
  std::array<std::int64_t, max_rank> strides{};  // in elements

  /// The number of elements. Throws if the extents are invalid.
  std::int64_t size() const;
  /// Synchronises, and copies the elements to the host in row-major order.
  void download(void* destination) const;
};

struct Buffer {
  View view;
  std::shared_ptr<void> owner;
};

/// A result whose extents may depend on data that a device is still working on.
struct SEGFOLD_API LazyBuffer {
  /// The memory, with the most that each extent can be.
  Buffer room;
  /// Null if those are the extents.
  std::shared_ptr<runtime::Lazy<View>> pending = nullptr;

  /// With the true extents. The first use synchronises, if they depend on data.
  const View& view() const { return pending ? wait() : room.view; }
  const View& wait() const;
};

/// Ragged runs of an array. Inputs are rank-1 views of any integer type.
class SEGFOLD_API Segments {
 public:
  Segments() = default;

  /// Synchronises to check the offsets, and keeps a copy.
  static Segments from_offsets(const View& offsets);
  static Segments from_lengths(const View& lengths);
  /// One segment per run of equal keys.
  static Segments from_sorted_keys(const View& keys, Buffer& distinct_keys);
  /// Borrows contiguous offsets without waiting. They are clamped to `element_count` when used.
  /// `owner` is kept for as long as they are borrowed.
  static Segments unchecked(const View& offsets, std::int64_t element_count,
                            std::shared_ptr<void> owner = {});
  /// The same for two results of a call. Their extents are read when these are first used.
  static Segments of_results(const LazyBuffer& offsets, const LazyBuffer& values);

  std::int64_t count() const;
  /// Last offset minus first offset, or the count that unchecked offsets were given.
  std::int64_t element_count() const;
  View offsets() const;
  /// As i64, which is a copy unless they have that type.
  Buffer wide_offsets() const;

  const runtime::SegmentsData& data() const;

 private:
  explicit Segments(runtime::SegmentsData data);

  std::shared_ptr<const runtime::SegmentsData> data_;
  std::shared_ptr<runtime::Lazy<Segments>> pending_;
};

}  // namespace segfold::dynamic
