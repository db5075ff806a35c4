#include <cusparse.h>
#include <dlfcn.h>

#include "bench/peers/cuda/support.cuh"

#define CUSPARSE(function) reinterpret_cast<decltype(&function)>(find(#function))

namespace segfold::bench {
namespace {

/// Loaded at run time, so that the other peers run on a host without it.
void* find(const char* name) {
  static const std::string file = "libcusparse.so." + std::to_string(CUSPARSE_VER_MAJOR);
  void* library = dlopen(file.c_str(), RTLD_LAZY);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) throw Error(std::string("cannot load cuSPARSE: ") + dlerror());
  return function;
}

void check(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS)
    throw Error(std::string("cuSPARSE: ") + CUSPARSE(cusparseGetErrorString)(status));
}

/// The matrix is analysed before the timing, as segfold's `Segments` are.
std::function<void()> spmv(const Call& call, cusparseSpMVAlg_t algorithm) {
  const std::int64_t rows = call.item.segments;
  const std::int64_t columns = call.item.inputs[2].size();
  cusparseHandle_t handle = nullptr;
  cusparseConstSpMatDescr_t matrix = nullptr;
  cusparseConstDnVecDescr_t x = nullptr;
  cusparseDnVecDescr_t y = nullptr;
  std::vector<std::shared_ptr<const void>> owners;
  check(CUSPARSE(cusparseCreate)(&handle));
  owners.emplace_back(handle, CUSPARSE(cusparseDestroy));
  check(CUSPARSE(cusparseCreateConstCsr)(&matrix, rows, columns, call.item.inputs[0].size(),
                                         call.offsets, call.inputs[1], call.inputs[0],
                                         CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                         CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  owners.emplace_back(matrix, CUSPARSE(cusparseDestroySpMat));
  check(CUSPARSE(cusparseCreateConstDnVec)(&x, columns, call.inputs[2], CUDA_R_32F));
  owners.emplace_back(x, CUSPARSE(cusparseDestroyDnVec));
  check(CUSPARSE(cusparseCreateDnVec)(&y, rows, call.outputs[0], CUDA_R_32F));
  owners.emplace_back(y, CUSPARSE(cusparseDestroyDnVec));

  const auto apply = [=](auto function, auto* last) {
    const float one = 1, zero = 0;
    check(function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, x, &zero, y, CUDA_R_32F,
                   algorithm, last));
  };
  std::size_t bytes = 0;
  apply(CUSPARSE(cusparseSpMV_bufferSize), &bytes);
  const auto buffer = device_array<char>(bytes);
  apply(CUSPARSE(cusparseSpMV_preprocess), buffer.get());
  const auto multiply = CUSPARSE(cusparseSpMV);
  return [apply, multiply, buffer, owners] { apply(multiply, buffer.get()); };
}

}  // namespace

Variants cusparse_peer(const Call& call) {
  if (call.item.op != Operator::spmv) return {};
  return {{"CSR_ALG1", spmv(call, CUSPARSE_SPMV_CSR_ALG1), false},
          {"CSR_ALG2", spmv(call, CUSPARSE_SPMV_CSR_ALG2)}};
}

std::string cusparse_version() {
  int major = 0;
  int minor = 0;
  check(CUSPARSE(cusparseGetProperty)(MAJOR_VERSION, &major));
  check(CUSPARSE(cusparseGetProperty)(MINOR_VERSION, &minor));
  return std::to_string(major) + "." + std::to_string(minor);
}

}  // namespace segfold::bench
