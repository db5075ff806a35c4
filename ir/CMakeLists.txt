segfold_layer(segfold_ir)
target_link_libraries(segfold_ir PUBLIC fmt::fmt Boost::headers Threads::Threads)
