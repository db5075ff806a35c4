// What a sweep prints.
#pragma once

#include <string>
#include <vector>

#include "bench/sweep/results.hpp"

namespace segfold::bench {

/// One line per case, under a heading that is printed again when the contenders change.
class Table {
 public:
  void print(const CaseResult& result, std::size_t number, std::size_t total);

 private:
  std::string family_;
  std::vector<std::string> contenders_;
};

/// In Markdown: the scores by family and by peer, and with `details`, every missed target.
std::string summary(const Results& results, bool details);

}  // namespace segfold::bench
