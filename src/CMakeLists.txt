if(SEGFOLD_HAS_CUDA)
  segfold_layer(segfold_runtime EXCLUDE "without_cuda|toolchain/without_nvrtc|simulator/libcuda")
  target_include_directories(segfold_runtime SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(segfold_runtime PRIVATE Boost::context)
  set_property(SOURCE toolchain/nvrtc.cpp PROPERTY COMPILE_DEFINITIONS
               SEGFOLD_NVRTC_FOLDER="${CUDAToolkit_LIBRARY_DIR}"
               SEGFOLD_NVRTC_FILE="libnvrtc.so.${CUDAToolkit_VERSION_MAJOR}")
else()
  segfold_layer(segfold_runtime EXCLUDE "cuda/|simulator/|toolchain/nvrtc")
endif()
target_link_libraries(segfold_runtime PUBLIC segfold_codegen PRIVATE TBB::tbb ${CMAKE_DL_LIBS})

# Users link this. Tests that reach inside link the layers instead.
add_library(segfold SHARED $<TARGET_OBJECTS:segfold_ir> $<TARGET_OBJECTS:segfold_codegen>
                           $<TARGET_OBJECTS:segfold_runtime>)
add_library(segfold::segfold ALIAS segfold)
target_link_libraries(segfold PUBLIC Boost::headers PRIVATE segfold_runtime)
target_include_directories(segfold PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(segfold PUBLIC cxx_std_20)
