segfold_test(property)
