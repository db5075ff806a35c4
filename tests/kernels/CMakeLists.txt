segfold_test(kernels)
# The longest tests start first.
set_tests_properties(kernels PROPERTIES COST 200)
