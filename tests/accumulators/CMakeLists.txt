segfold_test(accumulators)
