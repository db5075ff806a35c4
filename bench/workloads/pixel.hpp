#pragma once

namespace segfold::workloads {

/// One pixel of KFusion's tracking step. It was accepted if `result` is at least 1.
struct Pixel {
  int result;
  float error;
  float jacobian[6];
};

/// error², six of error·J, 21 of J·J, and the counts of four kinds of result.
inline constexpr int tracking_sums = 32;

}  // namespace segfold::workloads
