#include "src/views.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <vector>

#include "ir/fail.hpp"

namespace segfold::runtime {
namespace {

/// No address space is larger, and sums of a few such sizes cannot overflow.
constexpr std::int64_t most_bytes = std::int64_t{1} << 58;
constexpr int most_search_steps = 1 << 16;

/// Asks whether multiples of some strides, each from 0 to a limit, can sum into an interval.
class StrideSums {
 public:
  /// Adds `factor * stride` for each factor from `low` to `high`.
  void add(std::int64_t stride, std::int64_t low, std::int64_t high) {
    if (stride < 0) return add(-stride, -high, -low);
    least_ += stride * low;
    if (stride != 0 && high > low) limits_[stride] += high - low;
  }

  bool reaches(std::int64_t low, std::int64_t high) {
    return search(limits_.begin(), low - least_, high - least_);
  }

 private:
  using Limits = std::map<std::int64_t, std::int64_t, std::greater<>>;

  bool search(Limits::iterator next, std::int64_t low, std::int64_t high) {
    if (high < 0) return false;
    if (low <= 0 || ++steps_ > most_search_steps) return true;
    if (next == limits_.end()) return false;
    const auto [stride, limit] = *next++;
    std::int64_t rest = 0;
    std::int64_t divisor = stride;
    for (auto later = next; later != limits_.end(); ++later) {
      rest += later->first * later->second;
      divisor = std::gcd(divisor, later->first);
    }
    if (high / divisor * divisor < low) return false;
    for (std::int64_t factor = std::min(limit, high / stride);
         factor >= 0 && factor * stride + rest >= low; --factor) {
      if (search(next, low - factor * stride, high - factor * stride)) return true;
    }
    return false;
  }

  Limits limits_;
  std::int64_t least_ = 0;
  int steps_ = 0;
};

std::int64_t byte_stride(const dynamic::View& view, int axis) {
  return view.extents[axis] > 1 ? view.strides[axis] * view.element.bytes : 0;
}

/// Whether each axis steps over all that the later ones reach, as in a row-major array.
bool is_nested(const dynamic::View& view) {
  std::int64_t reach = 0;
  for (int axis = view.rank; axis-- > 0;) {
    if (view.extents[axis] <= 1) continue;
    const std::int64_t stride = std::abs(view.strides[axis]);
    if (stride <= reach) return false;
    reach += stride * (view.extents[axis] - 1);
  }
  return true;
}

}  // namespace

Span span_of(const dynamic::View& view) {
  if (view.size() == 0) return {};
  Span span{0, view.element.bytes};
  for (int axis = 0; axis < view.rank; ++axis) {
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(view.extents[axis] - 1, view.strides[axis], &reach) ||
        __builtin_mul_overflow(reach, view.element.bytes, &reach) || reach > most_bytes ||
        reach < -most_bytes) {
      fail("a view with extent {} and stride {} reaches past any address", view.extents[axis],
           view.strides[axis]);
    }
    (reach < 0 ? span.begin : span.end) += reach;
  }
  return span;
}

void check_device(const dynamic::View& view, std::string_view what) {
  if (view.device.backend == nullptr)
    fail("{} has no device: it was never given a value, or was moved from", what);
}

void check_pointer(const dynamic::View& view, int alignment, std::string_view what) {
  check_device(view, what);
  if (span_of(view).end == 0) return;
  if (view.data == nullptr) fail("{} is a null pointer, but has {} elements", what, view.size());
  if (reinterpret_cast<std::uintptr_t>(view.data) % alignment != 0) {
    fail("{} is misaligned: its address must be a multiple of {}", what, alignment);
  }
}

bool has_same_layout(const dynamic::View& a, const dynamic::View& b) {
  bool same = a.rank == b.rank && a.element.bytes == b.element.bytes;
  for (int axis = 0; same && axis < a.rank; ++axis)
    same = a.extents[axis] == b.extents[axis] && byte_stride(a, axis) == byte_stride(b, axis);
  return same;
}

bool overlap(const dynamic::View& a, const dynamic::View& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  StrideSums sums;
  for (int axis = 0; axis < a.rank; ++axis) sums.add(byte_stride(a, axis), 0, a.extents[axis] - 1);
  for (int axis = 0; axis < b.rank; ++axis) sums.add(-byte_stride(b, axis), 0, b.extents[axis] - 1);
  const std::int64_t distance =
      reinterpret_cast<std::intptr_t>(b.data) - reinterpret_cast<std::intptr_t>(a.data);
  return sums.reaches(distance - a.element.bytes + 1, distance + b.element.bytes - 1);
}

bool overlaps_itself(const dynamic::View& view) {
  if (view.size() == 0 || is_nested(view)) return false;
  // Two indices differ first along some axis, where the difference may be taken as positive.
  for (int first = 0; first < view.rank; ++first) {
    if (view.extents[first] == 1) continue;
    StrideSums sums;
    for (int axis = first; axis < view.rank; ++axis) {
      const std::int64_t last = view.extents[axis] - 1;
      sums.add(byte_stride(view, axis), axis == first ? 1 : -last, last);
    }
    if (sums.reaches(0, 0)) return true;
  }
  return false;
}

}  // namespace segfold::runtime
