segfold_test(cpu_ragged)
target_link_libraries(test_cpu_ragged PRIVATE TBB::tbb)
