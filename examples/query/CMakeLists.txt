find_package(CLI11 REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)

add_executable(segfold-query main.cpp expression.cpp table.cpp)
target_include_directories(segfold-query PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(segfold-query PRIVATE segfold::segfold CLI11::CLI11 fmt::fmt ${CSV_LIBRARY})

function(query_test name expected)
  add_test(NAME query.${name} COMMAND segfold-query ${CMAKE_CURRENT_SOURCE_DIR}/sales.csv ${ARGN})
  set_tests_properties(query.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
endfunction()

query_test(whole "\n +106 +3 +-9\n" "sum(units * [unit price])" "sum(units > 4)" "1 - max(units)")
query_test(groups "\n +Lagos +2 +2\n +Lima, Peru +3 +4\n +Oslo +1 +0\n"
           --by city "count(units)" "max(units - mean(units))")
query_test(syntax "character 12: expected a number" "sum(units *)")
query_test(no_aggregate "one value per row" "units + 1")
query_test(no_column "no column \"price\"" "sum(price)")
query_test(not_a_number "row 2: \"Lagos\" in the column \"city\" is not a number" "sum(city)")
