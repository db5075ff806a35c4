#include "bench/suite/sources.hpp"

#include <fmt/core.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "bench/suite/element_types.hpp"
#include "bench/workloads/pixel.hpp"

namespace segfold::bench {
namespace {

// Streams that no caller of `levels` uses.
enum Stream : std::uint64_t { noise_stream = 99, pixel_stream, length_stream };

/// SplitMix64's output function.
std::uint64_t random_bits(std::uint64_t stream, std::uint64_t position) {
  std::uint64_t bits = ((stream << 40) + position + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

std::int64_t random_below(std::int64_t limit, std::uint64_t stream, std::uint64_t position) {
  return static_cast<std::int64_t>(((random_bits(stream, position) >> 32) * limit) >> 32);
}

template <class T, class Make>
void generate(void* elements, std::int64_t count, Make make) {
  using Range = tbb::blocked_range<std::int64_t>;
  tbb::parallel_for(Range(0, count, 1 << 16), [&](const Range& range) {
    for (std::int64_t i = range.begin(), end = range.end(); i < end; ++i) {
      static_cast<T*>(elements)[i] = make(i);
    }
  });
}

/// A segment's length, up to a factor that all share.
double weight(Lengths lengths, std::int64_t segment, std::int64_t segments, double unit) {
  switch (lengths) {
    case Lengths::equal: return 1;
    case Lengths::uniform: return unit;
    case Lengths::zipf: return 1 / (unit + 1.0 / segments);  // rank r has weight 1 / r
    case Lengths::giant: return segment == segments / 3 ? segments / 2.0 : unit;  // half of all
    case Lengths::mostly_empty: return std::max(unit - 0.9, 0.0);
  }
  return 0;
}

}  // namespace

double random_unit(std::uint64_t stream, std::uint64_t position) {
  return static_cast<std::int64_t>(random_bits(stream, position) >> 11) * 0x1p-53;
}

Source levels(Type type, double low, double step, std::int64_t count, int stream) {
  return {fmt::format("{} {} {} {} {}", name_of(type), low, step, count, stream),
          [=](void* elements, std::int64_t size) {
            with_element_type(type, [&]<class T>(T) {
              generate<T>(elements, size, [=](std::int64_t i) {
                return narrow<T>(low + step * random_below(count, stream, i));
              });
            });
          }};
}

Source summable(Type type, int stream) {
  if (is_unsigned(type)) return levels(type, 0, 1, 256, stream);
  return is_float(type) ? levels(type, -1, 1.0 / 16, 33, stream) : levels(type, -5, 1, 11, stream);
}

Source distinct(Type type) {
  const std::int64_t count = type == Type::u8 ? 256 : type == Type::f16 ? 2048 : 1 << 24;
  return levels(type, 0, is_float(type) ? 1.0 / count : 1, count);
}

Source rising() {
  const auto make = [](std::int64_t i) { return i / 256.0 + random_unit(noise_stream, i); };
  return {"rising",
          [=](void* elements, std::int64_t count) { generate<float>(elements, count, make); }};
}

Source pixels() {
  const auto make = [](std::int64_t i) {
    const std::int64_t kind = random_below(30, pixel_stream, 8 * i);  // four in five are accepted
    const bool accepted = kind >= 6;
    const auto value = [&](int field) {
      return accepted ? (random_below(33, pixel_stream, 8 * i + field) - 16) / 16.0f
                      : std::numeric_limits<float>::quiet_NaN();
    };
    workloads::Pixel pixel{accepted ? 1 : -static_cast<int>(kind), value(1), {}};
    for (int j = 0; j < 6; ++j) pixel.jacobian[j] = value(2 + j);
    return pixel;
  };
  return {"pixels", [=](void* elements, std::int64_t count) {
            generate<workloads::Pixel>(elements, count, make);
          }};
}

Source keys(Keys order, std::int64_t count, std::int64_t bins) {
  if (order == Keys::uniform) return levels(Type::i32, 0, 1, bins);
  if (order == Keys::equal) return levels(Type::i32, 1, 0, 1);
  const double step = static_cast<double>(bins) / count;
  return {fmt::format("sorted {} {}", count, bins), [=](void* elements, std::int64_t size) {
            generate<int>(elements, size,
                          [=](std::int64_t i) { return static_cast<int>(i * step); });
          }};
}

Source sparse_keys(std::int64_t count) {
  const auto make = [=](std::int64_t i) {
    return random_bits(noise_stream, i < count ? i : random_below(count, 0, i));
  };
  return {fmt::format("sparse {}", count), [=](void* elements, std::int64_t size) {
            generate<std::uint64_t>(elements, size, make);
          }};
}

Source offsets(Lengths lengths, std::int64_t segments, std::int64_t elements, int stream) {
  const auto fill = [=](void* memory, std::int64_t) {
    const auto weight_of = [&](std::int64_t segment) {
      return weight(lengths, segment, segments, random_unit(length_stream + stream, segment));
    };
    double total = 0;
    for (std::int64_t segment = 0; segment < segments; ++segment) total += weight_of(segment);
    const double scale = total > 0 ? elements / total : 0;
    auto* result = static_cast<std::int32_t*>(memory);
    double before = 0;
    for (std::int64_t segment = 0; segment < segments; ++segment) {
      result[segment] = static_cast<std::int32_t>(before * scale);
      before += weight_of(segment);
    }
    result[segments] = static_cast<std::int32_t>(elements);
  };
  return {fmt::format("offsets {} {} {} {}", static_cast<int>(lengths), segments, elements, stream),
          fill};
}

}  // namespace segfold::bench
