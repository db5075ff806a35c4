# Fails if a file of the library under ROOT has an include that goes the wrong way. It reads text, so
# it also covers the headers and kernels that the build itself never compiles.
cmake_minimum_required(VERSION 3.22)

# Each may include itself and those before it. Paths into include/ start with segfold/.
set(layers segfold ir codegen src)

function(back_end_of path result)
  string(REGEX MATCH "^(codegen|src)/(cpu|cuda|simulator)/" unused "${path}")
  string(REPLACE simulator cuda back_end "${CMAKE_MATCH_2}")
  set(${result} "${back_end}" PARENT_SCOPE)
endfunction()

function(check_file file allowed)
  back_end_of(${file} own_back_end)
  # The project's headers, and any that is spelled like one.
  file(STRINGS ${ROOT}/${file} lines
       REGEX "^[ \t]*#[ \t]*include[ \t]*(\"|<(ir|codegen|src|tests|bench|examples)/)")
  foreach(line IN LISTS lines)
    string(REGEX MATCH "[\"<](([^/\">]*)[^\">]*)" unused "${line}")
    set(header "${CMAKE_MATCH_1}")
    set(folder "${CMAKE_MATCH_2}")
    back_end_of("${header}" back_end)
    if(NOT folder IN_LIST allowed OR header MATCHES "[.]/")
      list(JOIN allowed "/, " folders)
      set(rule "Its includes are whole paths that start with ${folders}/.")
    elseif(NOT back_end OR back_end STREQUAL own_back_end)
      continue()
    elseif(own_back_end)
      set(rule "The back ends do not include each other.")
    elseif(NOT file MATCHES "[.]cpp$")
      set(rule "A header that both back ends may use includes neither.")
    else()
      continue()
    endif()
    message(SEND_ERROR " ${file} must not include ${header}. ${rule}")
  endforeach()
endfunction()

set(allowed "")
foreach(layer IN LISTS layers)
  list(APPEND allowed ${layer})
  string(REPLACE segfold include folder ${layer})
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${folder}/*.[ch]pp ${ROOT}/${folder}/*.cuh)
  foreach(file IN LISTS files)
    check_file(${file} "${allowed}")
  endforeach()
endforeach()
