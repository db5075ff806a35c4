// The typed language and the host API. docs/language.md is its manual.
#pragma once

#include <ostream>

#include "segfold/accumulator.hpp"
#include "segfold/cache.hpp"
#include "segfold/device.hpp"
#include "segfold/error.hpp"
#include "segfold/jit.hpp"
#include "segfold/language/arrays.hpp"
#include "segfold/language/loops.hpp"
#include "segfold/language/monoids.hpp"
#include "segfold/language/order.hpp"
#include "segfold/language/reductions.hpp"
#include "segfold/language/scalars.hpp"
#include "segfold/language/scans.hpp"
#include "segfold/language/structs.hpp"
#include "segfold/language/wrong_arguments.hpp"
#include "segfold/plan.hpp"
#include "segfold/threads.hpp"
