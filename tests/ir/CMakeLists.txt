segfold_test(ir)
