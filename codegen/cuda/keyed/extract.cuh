// Keyed, by sorting, first step: writes each element's key, and a payload that stands for it.
#pragma once

#include "codegen/cuda/keyed/reader.cuh"

namespace sf {

template <class Problem, class Config>
SF_DEVICE void keyed_extract(const u64* words) {
  using Key = Unsigned<Config::key_bytes>;
  using Payload = Unsigned<Config::payload_bytes>;
  Thread<Problem> thread{{words}};
  const auto arguments = arguments_of<ExtractArguments, Problem>(words);
  Reader<Problem, Config> reader{thread, arguments.reader};
  const i64 columns = Config::numbers_columns ? arguments.reader.columns : 1;
  const i64 column = Config::numbers_columns ? reader.column() : 0;

  reader.for_each_item([&](const auto& item, i64 position) {
    const i64 number = position * columns + column;
    Payload payload = number;
    if constexpr (Config::by_value) {
      const auto local = PhaseOf<Problem, 0>::template start<1>(thread.context, item);
      payload = 0;
      memcpy(&payload, &local, sizeof(local));
    }
    // Any order will do that keeps each column's, so neighbouring lanes write side by side.
    const i64 place = Config::lanes == 1 ? number : column * thread.space.run_length() + position;
    store(arguments.target.keys + place * sizeof(Key), Key(item.key * columns + column));
    store(arguments.target.payloads + place * sizeof(Payload), payload);
  });
}

}  // namespace sf
