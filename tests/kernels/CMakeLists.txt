segfold_test(kernels)
