# Compiles and runs the code in the manual.
#
# A `cpp` block that defines `main` is a program. The other `cpp` blocks of a page run in order in
# one function, each in a scope inside the one before; those after `<!-- file scope -->` go above
# that function. A `cuda` block is a file for nvcc, compiled but not run.

# Leaves the file alone if it is up to date, so that it is not rebuilt.
function(write_source file text)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${file}.new "${text}")
  configure_file(${CMAKE_CURRENT_BINARY_DIR}/${file}.new ${file} COPYONLY)
endfunction()

function(add_program name text)
  write_source(${name}.cpp "${text}")
  add_executable(docs_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(docs_${name} PRIVATE segfold::segfold)
  target_include_directories(docs_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(docs_${name} PRIVATE -O0 -UNDEBUG -Wno-unused)
  add_dependencies(docs docs_${name})
  add_test(NAME docs.${name} COMMAND docs_${name})
endfunction()

function(add_cuda_file name text)
  write_source(${name}.cu "${text}")
  if(SEGFOLD_HAS_CUDA AND CUDAToolkit_NVCC_EXECUTABLE)
    add_test(NAME docs.${name}
             COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -c ${name}.cu
                     -I${PROJECT_SOURCE_DIR}/include -I${Boost_INCLUDE_DIRS})
  endif()
endfunction()

function(add_page path)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  get_filename_component(page ${path} NAME_WE)
  file(READ ${path} rest)
  set(line 1)
  while(rest MATCHES "(<!-- file scope -->\n+)?```(cpp|cuda)\n")
    set(opening "${CMAKE_MATCH_0}")
    set(file_scope "${CMAKE_MATCH_1}")
    set(language "${CMAKE_MATCH_2}")
    string(FIND "${rest}" "${opening}" start)
    string(LENGTH "${opening}" opening_length)
    math(EXPR start "${start} + ${opening_length}")
    string(SUBSTRING "${rest}" 0 ${start} skipped)
    string(SUBSTRING "${rest}" ${start} -1 rest)
    string(REGEX MATCHALL "\n" breaks "${skipped}")
    list(LENGTH breaks break_count)
    math(EXPR line "${line} + ${break_count}")
    string(FIND "${rest}" "```" end)
    string(SUBSTRING "${rest}" 0 ${end} block)
    string(PREPEND block "#line ${line} \"${path}\"\n")

    if(language STREQUAL "cuda")
      add_cuda_file(${page}_${line} "${block}")
    elseif(block MATCHES "int main\\(")
      add_program(${page}_${line} "${block}")
    elseif(file_scope)
      string(APPEND declarations "${block}")
    else()
      string(APPEND statements "{\n${block}")
      string(APPEND closing "}")
    endif()
  endwhile()
  if(declarations OR statements)
    add_program(${page} "#include \"tests/docs/prelude.hpp\"
${declarations}int main() {\n${statements}${closing}}\n")
  endif()
endfunction()

add_custom_target(docs)
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages)
  add_page(${page})
endforeach()
