// One case of the benchmark suite, as plain data.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "segfold/types.hpp"

namespace segfold::bench {

enum class Operator : std::uint8_t {
  sum,
  product,
  argmax,
  mss,
  black_scholes,
  variance,
  backprop,
  dot,
  statistics,
  kfusion,
  nearest_centre,
  heat,
  softmax,
  rms_norm,
  spmv,
  vector_sum,
  count,
  keyed_sum,
  running_sum,
  running_max,
  ema,
  drawdown,
  filter,
  masked_sum,
  masked_mean,
  masked_keyed_sum,
  sort,
  top_k,
  median,
  group_sum,
  job
};

inline constexpr std::string_view operator_names[] = {"sum",
                                                      "product",
                                                      "argmax",
                                                      "mss",
                                                      "black-scholes",
                                                      "variance",
                                                      "backprop",
                                                      "dot",
                                                      "statistics",
                                                      "kfusion",
                                                      "nearest-centre",
                                                      "heat",
                                                      "softmax",
                                                      "rms-norm",
                                                      "spmv",
                                                      "vector-sum",
                                                      "count",
                                                      "keyed-sum",
                                                      "running-sum",
                                                      "running-max",
                                                      "ema",
                                                      "drawdown",
                                                      "filter",
                                                      "masked-sum",
                                                      "masked-mean",
                                                      "masked-keyed-sum",
                                                      "sort",
                                                      "top-k",
                                                      "median",
                                                      "group-sum",
                                                      "job"};

constexpr std::string_view name_of(Operator op) { return operator_names[static_cast<int>(op)]; }

/// Of the forms family.
enum class Job : std::uint8_t {
  tail_sum,
  variation,
  cut,
  drawdown,
  cross_entropy,
  softmax,
  layer_norm,
  forward_fill,
  moving_average,
  histogram,
  attention,
  embedding_bag
};

inline constexpr std::string_view job_names[] = {"tail-sum",   "variation",     "cut",
                                                 "drawdown",   "cross-entropy", "softmax",
                                                 "layer-norm", "forward-fill",  "moving-average",
                                                 "histogram",  "attention",     "embedding-bag"};

/// Makes an input's values. Inputs with the same key are prefixes of one block of memory.
struct Source {
  std::string key;
  std::function<void(void* elements, std::int64_t count)> fill;
};

/// An input or an output, in row-major order.
struct Operand {
  ElementType element;
  std::vector<std::int64_t> extents;
  Source source = {};
  std::int64_t skip = 0;   // elements between the aligned block and the first element
  std::int64_t pitch = 0;  // elements from row to row of a matrix, if it is a window

  std::int64_t size() const;
  std::int64_t bytes() const { return size() * element.bytes; }
  /// The number of elements of its block that it reaches into.
  std::int64_t reach() const { return skip + (pitch == 0 ? size() : extents[0] * pitch); }
};

/// Answers may differ by `absolute + relative * |expected|`. Most inputs lie on a grid on which
/// float sums are exact in any order, so most cases need none and one lost element shows.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

struct Workload;

/// The program's arguments are the segments (if there are offsets), the inputs, and `count`.
/// A filter's first output is a capacity, and the last element of its second says how much is used.
struct Case {
  Operator op = Operator::sum;
  /// Traces the program at the first call.
  std::function<const Workload&()> workload;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::int64_t segments = 0;
  std::int64_t length = 0;  // the mean, if ragged or keyed
  std::optional<Operand> offsets = {};
  std::optional<std::int64_t> count = {};
  std::vector<int> axes = {};  // that a regular case reduces or scans
  Tolerance tolerance = {};
  bool any_order = false;
  /// False if arithmetic, random access or the cost of a call is the limit, not bandwidth.
  bool memory_bound = true;
  /// Like `memory_bound`, but `exp` is the limit on a CPU.
  bool calls_exp = false;
  /// Yardsticks to time beside it: a copy of its first input, or another program with its operands.
  bool beside_copy = false;
  std::pair<std::string, std::function<const Workload&()>> yardstick = {};
  Job job = {};
  std::string family = {};
  std::string name = {};  // unique, such as "regular/sum/i32/4096x16384"
  int size = 0;           // about 2^size elements

  std::int64_t read_bytes() const;
  std::int64_t written_bytes() const;
  bool along_columns() const { return inputs[0].extents.size() == 2 && axes == std::vector{0}; }
};

/// Any choice of axes, merged into [outer][rows][columns][inner]. `rows` and `inner` are reduced.
struct Nest {
  std::int64_t outer = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t inner = 1;
};

Nest nest_of(const Case& item);

}  // namespace segfold::bench
