segfold_test(property)
# The longest tests start first.
set_tests_properties(property PROPERTIES COST 300)
