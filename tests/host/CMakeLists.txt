segfold_test(host "~[threads]~[.]")
add_test(NAME host.workers COMMAND test_host "[workers]")
add_test(NAME host.threads COMMAND test_host "[threads]")
# What these tests guard against is often a hang.
set_tests_properties(host host.threads host.workers PROPERTIES TIMEOUT 600)
