find_package(CLI11 REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

add_executable(segfold-query main.cpp expression.cpp table.cpp)
target_include_directories(segfold-query PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(segfold-query PRIVATE segfold::segfold CLI11::CLI11 fmt::fmt ${CSV_LIBRARY})

set(input ${CMAKE_CURRENT_SOURCE_DIR}/sales.csv)

function(query_test name expected)
  add_test(NAME query.${name} COMMAND segfold-query ${input} ${ARGN})
  set_tests_properties(query.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

query_test(whole "\n +106 +3 +-9\n" "sum(units * [unit price])" "sum(units > 4)" "1 - max(units)")
query_test(groups "\n +Lagos +2 +2\n +Lima, Peru +3 +4\n +Oslo +1 +0\n"
           --by city "count(units)" "max(units - mean(units))")
query_test(syntax "character 12: expected a number" "sum(units *)")
query_test(no_aggregate "one value per row" "units + 1")
query_test(no_column "no column \"price\"" "sum(price)")
query_test(not_a_number "line 2: \"Lagos\" in the column \"city\" is not a number" "sum(city)")

# The same sales, as a spreadsheet saves them.
set(input ${CMAKE_CURRENT_BINARY_DIR}/saved.csv)
string(ASCII 239 187 191 byte_order_mark)
file(WRITE ${input} "${byte_order_mark}\t\t\r\nCITY\tUnités\tUnit Price\r\nLagos\t3\t2.5\r\n\t\t\r\n\r\n"
     "Lima, Peru\t10\t4\r\nLagos\t7\t2.5\r\n\t\t\r\n")
query_test(saved "\n +Lagos +25\n +Lima, Peru +40\n$" --separator tab --by city
           "sum(UNITÉS * [unit price])")
query_test(bad_separator "one character" --separator "||" "sum(units)")

set(input ${CMAKE_CURRENT_BINARY_DIR}/twins.csv)
file(WRITE ${input} "mass|Mass\n1|20\n3|40\n")
query_test(exact_name_first "\n +4 +60\n" --separator "|" "sum(mass)" "sum(Mass)")
query_test(ambiguous_name "more than one column \"MASS\"" --separator "|" "sum(MASS)")
