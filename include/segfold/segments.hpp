#pragma once

#include <optional>
#include <utility>

#include "segfold/buffer.hpp"
#include "segfold/dynamic/builder.hpp"

namespace segfold {

/// Ragged runs of an array. A `Device` makes them, and a traced function takes them as a parameter.
class Segments {
 public:
  Segments() = default;
  explicit Segments(dynamic::Segments handle) : handle_(std::move(handle)) {}
  explicit Segments(dynamic::Value parameter) : parameter_(std::move(parameter)) {}

  std::int64_t count() const { return handle().count(); }
  /// Last offset minus first offset, or the count that unchecked offsets were given.
  std::int64_t element_count() const { return handle().element_count(); }
  /// One more than there are segments. If they are kept in another type, these are a copy.
  View<const std::int64_t, 1> offsets() const {
    const dynamic::Buffer wide = handle().wide_offsets();
    return View<const std::int64_t, 1>(wide.view, wide.owner);
  }

  const dynamic::Segments& handle() const {
    if (!handle_) {
      throw Error(
          "sf::Segments: these hold no offsets; make them with device.segments(offsets), and "
          "inside sf::jit count them with sf::length");
    }
    return *handle_;
  }

  const dynamic::Value& traced() const {
    if (!parameter_) {
      throw Error("sf::Segments: a traced function cannot capture them; take them as a parameter");
    }
    return *parameter_;
  }

 private:
  std::optional<dynamic::Segments> handle_;
  std::optional<dynamic::Value> parameter_;
};

}  // namespace segfold
