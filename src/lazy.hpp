#pragma once

#include <functional>

#include "src/once_map.hpp"

namespace segfold::runtime {

/// A value that is made when it is first asked for, by any thread.
template <class Value>
class Lazy {
 public:
  explicit Lazy(std::function<Value()> make) : make_(std::move(make)) {}

  const Value& get() { return value_.get(std::cref(make_)); }

 private:
  std::function<Value()> make_;
  Once<Value> value_;
};

}  // namespace segfold::runtime
