// What the manual's snippets take for granted.
#pragma once

#include <cassert>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <string>
#include <vector>

#include "segfold/segfold.hpp"

namespace sf = segfold;
