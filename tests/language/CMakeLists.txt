# The slow tags are tests of their own, so that they can run side by side.
set(slow_tags floats integers accuracy primitives sum argmax mss options nests structs fusion offsets
              statistics scans filters rearranging flattening reproducible order groups)
list(TRANSFORM slow_tags REPLACE ".+" "~[\\0]" OUTPUT_VARIABLE all_others)
list(JOIN all_others "" all_others)
segfold_test(language ${all_others})
foreach(tag IN LISTS slow_tags)
  add_test(NAME language_${tag} COMMAND test_language [${tag}])
endforeach()

function(segfold_misuse name message)
  add_test(NAME misuse_${name} COMMAND_EXPAND_LISTS COMMAND
           ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -Wfatal-errors -DMISUSE=${name}
           -I${PROJECT_SOURCE_DIR}/include "-idirafter$<JOIN:${Boost_INCLUDE_DIRS},;-idirafter>"
           ${CMAKE_CURRENT_SOURCE_DIR}/misuse/misuse.cpp)
  set_tests_properties(misuse_${name} PROPERTIES
                       PASS_REGULAR_EXPRESSION "static.assert[^\n]*segfold: [^\n]*${message}")
endfunction()

segfold_misuse(branch "use sf::select")
segfold_misuse(mixed_types "mix only through sf::cast")
segfold_misuse(mixed_ranks "only scalars are broadcast")
segfold_misuse(identity_arity "identity does not have the type of the elements")
segfold_misuse(identity_type "identity does not have the type of the elements")
segfold_misuse(combine_result "combine must return the type that it takes")
segfold_misuse(not_a_monoid "must be a monoid")
segfold_misuse(initial_type "initial value must have the type of the result")
segfold_misuse(unknown_member "no member of this name")
segfold_misuse(untyped_parameter "needs the parameters")
segfold_misuse(argument_type "element type and rank of its parameter")
segfold_misuse(const_output "cannot be an output")
segfold_misuse(standard_function "such as sf::exp for std::exp")
segfold_misuse(operator_first "write sf::reduce.xs, op.")
segfold_misuse(bins_last "write sf::reduce_by_index.keys, xs, bins, op.")
segfold_misuse(segments_first "takes the array first")
segfold_misuse(mask_first "takes an array, then a rank-1 array of bool")
segfold_misuse(body_first "a condition that returns bool, and then a body")
