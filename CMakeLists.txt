cmake_minimum_required(VERSION 3.25)
project(cairn VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "A persistent storage engine with Redis's data types and protocol")

option(CAIRN_TESTS "Build the unit tests and the fuzz harnesses" OFF)
option(CAIRN_LTO "Optimise across files at link time" ON)
set(CAIRN_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize= takes them")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/compiler.cmake)
include(cmake/libraries.cmake)
include(cmake/layers.cmake)
include(cmake/heap.cmake)

cairn_layer(cli SOURCES base/cli USES cairn_base resolv)
cairn_layer(base SOURCES base USES Threads::Threads PkgConfig::xxhash m ${CAIRN_HEAP})
cairn_layer(engine SOURCES engine USES cairn_base PkgConfig::lz4 PkgConfig::lua
                                       PkgConfig::msgpack PkgConfig::md PkgConfig::lzf)
cairn_layer(aof SOURCES aof USES cairn_base PkgConfig::lz4)
cairn_layer(recovery SOURCES recovery USES cairn_engine cairn_aof PkgConfig::lmdb)
cairn_layer(store SOURCES store USES cairn_recovery)
target_include_directories(cairn_store PUBLIC include)
include(cmake/embedding.cmake)

# A project that has fetched this one wants the library alone.
if(NOT PROJECT_IS_TOP_LEVEL)
  set_target_properties(cairn_cli PROPERTIES EXCLUDE_FROM_ALL ON)
  return()
endif()

cairn_layer(workload SOURCES tools/workload USES cairn_engine)

cairn_program(cairn-server SOURCES server USES cairn_cli cairn_store PkgConfig::systemd
                                               PkgConfig::openssl)
cairn_program(cairn-aof SOURCES tools/inspect USES cairn_cli cairn_recovery)
cairn_program(cairn-recover SOURCES tools/recover USES cairn_cli cairn_store PkgConfig::openssl)
cairn_program(cairn-crashtest SOURCES tools/crashtest USES cairn_server cairn_workload
                                                      PkgConfig::hiredis)
target_link_libraries(cairn_crashtest PRIVATE PkgConfig::fuse3)

include(cmake/install.cmake)

# Built only on request, as the benchmarks alone need SQLite.
add_subdirectory(tests/bench EXCLUDE_FROM_ALL)

if(CAIRN_TESTS)
  add_executable(leaderboard examples/leaderboard.c)
  target_link_libraries(leaderboard PRIVATE cairn)
  set_target_properties(leaderboard PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
  # tests/packaging builds this one; here it only gets its flags, for clang-tidy.
  add_executable(packaging_host EXCLUDE_FROM_ALL tests/packaging/host/main.c)
  target_link_libraries(packaging_host PRIVATE cairn)

  enable_testing()
  add_subdirectory(tests/unit)
  add_subdirectory(fuzz)
  add_subdirectory(tests/compat)
  add_subdirectory(tests/jitter)
endif()
