if(SEGFOLD_HAS_CUDA)
  segfold_layer(segfold_runtime EXCLUDE "without_cuda|toolchain/without_nvrtc|simulator/libcuda")
  target_include_directories(segfold_runtime SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  set_property(SOURCE toolchain/nvrtc.cpp PROPERTY COMPILE_DEFINITIONS
               SEGFOLD_NVRTC_FOLDER="${CUDAToolkit_LIBRARY_DIR}"
               SEGFOLD_NVRTC_FILE="libnvrtc.so.${CUDAToolkit_VERSION_MAJOR}")
else()
  segfold_layer(segfold_runtime EXCLUDE "cuda/|simulator/|toolchain/(nvrtc|fixed_signals)")
endif()
target_link_libraries(segfold_runtime PUBLIC segfold_codegen PRIVATE TBB::tbb ${CMAKE_DL_LIBS}
                      nlohmann_json::nlohmann_json)
target_include_directories(segfold_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

# Users link this. Tests that reach inside link the layers instead.
add_library(segfold SHARED $<TARGET_OBJECTS:segfold_ir> $<TARGET_OBJECTS:segfold_codegen>
                           $<TARGET_OBJECTS:segfold_runtime>)
add_library(segfold::segfold ALIAS segfold)
target_link_libraries(segfold PUBLIC Boost::headers PRIVATE segfold_runtime)
target_include_directories(segfold PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(segfold PUBLIC cxx_std_20)
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
# Threads run its destructors when they end, which may be after a dlclose.
target_link_options(segfold PRIVATE LINKER:--version-script=${exports},-z,nodelete)
# Before 1.0, each minor version may change the interface.
set_target_properties(segfold PROPERTIES LINK_DEPENDS ${exports} VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
