segfold_layer(segfold_codegen)
target_link_libraries(segfold_codegen PUBLIC segfold_ir)

# Generated source may include any header of these folders.
file(GLOB_RECURSE kernels CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     common/*.hpp cpu/*.hpp cuda/*.hpp cuda/*.cuh)
list(JOIN kernels "," kernel_list)
list(TRANSFORM kernels PREPEND ${PROJECT_SOURCE_DIR}/)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.cpp)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DFILES=${kernel_list} -DOUTPUT=${embedded}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${kernels} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  COMMENT "Embedding the kernel headers"
  VERBATIM)
target_sources(segfold_codegen PRIVATE ${embedded})
