find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(lz4 REQUIRED IMPORTED_TARGET liblz4)
pkg_check_modules(lmdb REQUIRED IMPORTED_TARGET lmdb)
pkg_check_modules(lzf REQUIRED IMPORTED_TARGET liblzf)
pkg_check_modules(lua REQUIRED IMPORTED_TARGET lua5.1)
pkg_check_modules(md REQUIRED IMPORTED_TARGET libmd)
pkg_check_modules(msgpack REQUIRED IMPORTED_TARGET msgpack)

# What libcairn links, as paths for CMake and as flags for pkg-config.
set(CAIRN_LIBRARY_PATHS m pthread)
set(CAIRN_LIBRARY_FLAGS -lm -pthread)
foreach(module xxhash lz4 lmdb lzf lua md msgpack)
  list(APPEND CAIRN_LIBRARY_PATHS ${${module}_LINK_LIBRARIES})
  list(APPEND CAIRN_LIBRARY_FLAGS ${${module}_LDFLAGS})
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
endif()
