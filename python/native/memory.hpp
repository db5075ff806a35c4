// Arrays on their way into and out of Python. Nothing here copies their elements.
#pragma once

#include "python/native/module.hpp"
#include "segfold/dynamic/memory.hpp"

namespace segfold::python {

/// The memory of an object with the buffer protocol, held for as long as this lives.
class HostArray {
 public:
  HostArray() = default;
  HostArray(const HostArray&) = delete;
  HostArray& operator=(const HostArray&) = delete;
  ~HostArray() {
    if (buffer_.obj != nullptr) PyBuffer_Release(&buffer_);
  }

  /// Throws unless a kernel can read it as it is. Call it once.
  dynamic::View open(nb::handle array);

 private:
  Py_buffer buffer_{};
};

/// Of rank 0, a NumPy scalar. It copies only from a GPU.
nb::object to_numpy(dynamic::Buffer buffer);

}  // namespace segfold::python
