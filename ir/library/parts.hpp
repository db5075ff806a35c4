// What the built-in monoids are made of.
#pragma once

#include "ir/library/scalar_code.hpp"

namespace segfold::dynamic {

/// The monoid of one component.
struct Part {
  Monoid monoid;
  std::size_t local_size = 1;
};

inline Function casts_to(const Math& m, Type type) {
  return [=](const Values& x) { return Values{m.to(type, x[0])}; };
}

Part sum_part(const Math& m, Type element);
Part reproducible_sum_part(const Math& m, Type element);

// In statistics.cpp.
Part mean_part(const Math& m, Type element);
Part variance_part(const Math& m, Type element);
Part float_product_part(const Math& m, Type element);

}  // namespace segfold::dynamic
