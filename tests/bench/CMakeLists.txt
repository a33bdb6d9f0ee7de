cairn_program(respload SOURCES tests/bench/load USES cairn_cli PkgConfig::openssl)

add_library(slow_sync MODULE slow_sync.c)
set_target_properties(slow_sync PROPERTIES PREFIX "" C_VISIBILITY_PRESET default
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_executable(embedded_bench embedded_bench.c)
target_link_libraries(embedded_bench PRIVATE cairn cairn_base PkgConfig::lmdb sqlite3)
set_target_properties(embedded_bench PROPERTIES CAIRN_GUEST ON
                                                RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
