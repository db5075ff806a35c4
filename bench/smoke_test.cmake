# Runs a case or two of every family in two parts, the first of which has no time to spare.
set(results smoke.csv)
string(JOIN "|" cases regular/mss/i32/64x64 awkward/variance/f32/240x17 axes/backprop fused/heat
       ragged/sum/zipf keyed/count/uniform/4096/256- scan/ema/uniform filter/filter/uniform-8
       order/top-k/4/uniform-8 groups/group-sum/4096/10-
       forms/job/attention/skewed-30
       "small/sum/i32/(1x4096|512x8)")
file(REMOVE ${results})

function(sweep expected_status)
  execute_process(COMMAND ${SWEEP} ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE output
                  ERROR_VARIABLE output)
  if(NOT status EQUAL expected_status)
    message(FATAL_ERROR "${ARGN}: status ${status}, not ${expected_status}\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(expect_rows pattern expected_count)
  file(STRINGS ${results} rows REGEX "${pattern}")
  list(LENGTH rows count)
  if(NOT count EQUAL expected_count)
    message(FATAL_ERROR "${count} rows of ${results} match ${pattern}, not ${expected_count}")
  endif()
endfunction()

set(part --device cpu --sizes 12 --match ${cases} --strategies selector --peers openmp --seconds 0
    --output ${results} --resume)
sweep(3 ${part} --time-limit 1e-9)
foreach(family IN ITEMS regular awkward axes fused ragged keyed scan filter order groups forms small)
  expect_rows("^${family}/.*,typed,selector,ok," 1)
endforeach()

sweep(0 ${part})
foreach(contender IN ITEMS typed runtime openmp)
  expect_rows(",${contender},[a-z]+,ok," 13)
endforeach()
expect_rows(",first-use,selector,ok," 5)
expect_rows(",ceiling,baseline,ok," 8)
expect_rows(",copy,baseline,ok," 2)

sweep(0 --summarize ${results})
if(NOT output MATCHES "\\*\\*all\\*\\* +\\| 13 ")
  message(FATAL_ERROR "the summary does not count 13 cases\n${output}")
endif()
sweep(2 --device cpu --match no-such-case)
