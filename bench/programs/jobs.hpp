// The jobs of the Python files beside this one, as a user would first write them in C++.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "segfold/dynamic/program.hpp"

namespace segfold::bench {

/// By name: a function that traces it.
std::map<std::string, std::function<dynamic::Program()>> program_jobs();

}  // namespace segfold::bench
