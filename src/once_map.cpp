#include "src/once_map.hpp"

#include <pthread.h>

namespace segfold::runtime {
namespace {

constinit std::mutex tables;

void lock_tables() { tables.lock(); }
void unlock_tables() { tables.unlock(); }

[[maybe_unused]] const int fork_handlers =
    pthread_atfork(lock_tables, unlock_tables, unlock_tables);

}  // namespace

std::mutex& table_mutex() { return tables; }

}  // namespace segfold::runtime
