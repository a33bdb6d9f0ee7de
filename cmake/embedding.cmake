# libcairn, the shared library. Its users see <cairn.h> and the functions declared there, only.
add_library(cairn SHARED ${PROJECT_SOURCE_DIR}/recovery/cairn.c)
target_link_libraries(cairn PRIVATE cairn_recovery)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/cairn.map CONTENT "{ global: cairn_*; local: *; };\n")
target_link_options(cairn PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/cairn.map)
set_target_properties(cairn PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                                       LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
configure_file(${PROJECT_SOURCE_DIR}/recovery/cairn.h ${PROJECT_BINARY_DIR}/include/cairn.h COPYONLY)
target_include_directories(cairn INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)

if(CAIRN_TESTS)
  add_executable(leaderboard ${PROJECT_SOURCE_DIR}/examples/leaderboard.c)
  target_link_libraries(leaderboard PRIVATE cairn)
  set_target_properties(leaderboard PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

# Built only on request, as the benchmarks alone need SQLite.
add_subdirectory(${PROJECT_SOURCE_DIR}/tests/bench EXCLUDE_FROM_ALL)
