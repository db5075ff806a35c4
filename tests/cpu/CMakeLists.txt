segfold_test(cpu)
