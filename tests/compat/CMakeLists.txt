add_executable(workload_feed feed.c)
target_link_libraries(workload_feed PRIVATE cairn_workload)
set_target_properties(workload_feed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
