// How ragged and keyed stages share out their columns. Planners and kernels both include this file.
#pragma once

namespace sf {

/// A *strip* is the neighbouring columns that a task takes together.
template <class Integer>
struct StripArguments {
  Integer count;
  Integer most_columns;
  /// In elements.
  Integer prefetch_distance;
};

}  // namespace sf
