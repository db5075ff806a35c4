#include <cusparse.h>

#include "bench/peers/cuda/support.cuh"

namespace segfold::bench {
namespace {

void check(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS)
    throw Error(std::string("cuSPARSE: ") + cusparseGetErrorString(status));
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
  check(cusparseCreate(&handle));
  owners.emplace_back(handle, cusparseDestroy);
  check(cusparseCreateConstCsr(&matrix, rows, columns, call.item.inputs[0].size(), call.offsets,
                               call.inputs[1], call.inputs[0], CUSPARSE_INDEX_32I,
                               CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  owners.emplace_back(matrix, cusparseDestroySpMat);
  check(cusparseCreateConstDnVec(&x, columns, call.inputs[2], CUDA_R_32F));
  owners.emplace_back(x, cusparseDestroyDnVec);
  check(cusparseCreateDnVec(&y, rows, call.outputs[0], CUDA_R_32F));
  owners.emplace_back(y, cusparseDestroyDnVec);

  const auto apply = [=](auto function, auto* last) {
    const float one = 1, zero = 0;
    check(function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, x, &zero, y, CUDA_R_32F,
                   algorithm, last));
  };
  std::size_t bytes = 0;
  apply(cusparseSpMV_bufferSize, &bytes);
  const auto buffer = device_array<char>(bytes);
  apply(cusparseSpMV_preprocess, buffer.get());
  return [apply, buffer, owners] { apply(cusparseSpMV, buffer.get()); };
}

}  // namespace

Variants cusparse_peer(const Call& call) {
  if (call.item.op != Operator::spmv) return {};
  return {{"CSR_ALG1", spmv(call, CUSPARSE_SPMV_CSR_ALG1), false},
          {"CSR_ALG2", spmv(call, CUSPARSE_SPMV_CSR_ALG2)}};
}

std::string cusparse_version() { return std::to_string(CUSPARSE_VERSION); }

}  // namespace segfold::bench
