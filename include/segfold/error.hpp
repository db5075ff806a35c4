#pragma once

#include <stdexcept>

#define SEGFOLD_API __attribute__((visibility("default")))

namespace segfold {

/// Base of everything that segfold throws. The device stays usable afterwards.
class SEGFOLD_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace segfold
