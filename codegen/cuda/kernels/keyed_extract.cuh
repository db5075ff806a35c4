// Keyed, by sorting, first step: writes each element's key, and a payload that stands for it.
//
// Config: that of keyed_walk.cuh; `key_bytes`; `payload_bytes`; `by_value` if the payload is the
// element's `Local` and not its number; `flat` if each column is sorted too, as part of the key.
#pragma once

#include "codegen/cuda/kernels/keyed_walk.cuh"

namespace sf {

template <class Problem, class Config>
SF_DEVICE void keyed_extract(const u64* words) {
  using Key = Unsigned<Config::key_bytes>;
  using Payload = Unsigned<Config::payload_bytes>;
  Thread<Problem> thread(words);
  const auto arguments = thread.template arguments<ExtractArguments<i64>>();
  KeyedWalk<Problem, Config> walk{thread, arguments.walk};
  const i64 columns = Config::flat ? arguments.walk.columns : 1;
  const i64 column = Config::flat ? walk.column() : 0;

  walk.for_each_step([&](const auto& items) {
    unrolled<Config::count>([&](int i) {
      if (!items.is_real(i)) return;
      const i64 number = items.position(i) * columns + column;
      Payload payload = number;
      if constexpr (Config::by_value) {
        const auto local = PhaseOf<Problem, 0>::template start<1>(thread.context, items.at[i]);
        payload = 0;
        memcpy(&payload, &local, sizeof(local));
      }
      // Any order will do that keeps each column's, so neighbouring lanes write neighbouring
      // places.
      const i64 place =
          Config::lanes == 1 ? number : column * thread.space.run_length() + items.position(i);
      store(arguments.keys + place * sizeof(Key), Key(items.at[i].key * columns + column));
      store(arguments.payloads + place * sizeof(Payload), payload);
    });
  });
}

}  // namespace sf
