find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(lz4 REQUIRED IMPORTED_TARGET liblz4)
pkg_check_modules(lmdb REQUIRED IMPORTED_TARGET lmdb)
pkg_check_modules(lzf REQUIRED IMPORTED_TARGET liblzf)
pkg_check_modules(lua REQUIRED IMPORTED_TARGET luajit)
find_library(CAIRN_CJSON lua5.1-cjson REQUIRED)
pkg_check_modules(md REQUIRED IMPORTED_TARGET libmd)
pkg_check_modules(msgpack REQUIRED IMPORTED_TARGET msgpack)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)

# Sanitizers bring their own allocator.
if(NOT CAIRN_SANITIZE)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
  set(CAIRN_ALLOCATOR PkgConfig::jemalloc)
endif()
