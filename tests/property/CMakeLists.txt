segfold_test(property)
# Most of the time goes into this interpreter.
set_source_files_properties(run_schedule.cpp PROPERTIES COMPILE_OPTIONS -O1
                            SKIP_PRECOMPILE_HEADERS ON)
# The longest tests start first.
set_tests_properties(property PROPERTIES COST 300)
