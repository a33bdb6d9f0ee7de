# CAIRN_HEAP is the allocator under base/alloc.c. Each link makes the choice anew: jemalloc,
# unless a sanitizer brings its own or the target has the property CAIRN_GUEST. jemalloc would take
# over the malloc of a host, and needs more thread-local storage than dlopen has to spare.
function(cairn_heap name)
  set(source ${PROJECT_SOURCE_DIR}/base/heap_${name}.c)
  set_property(DIRECTORY APPEND PROPERTY CAIRN_TAKEN_SOURCES ${source})
  add_library(cairn_heap_${name} STATIC EXCLUDE_FROM_ALL ${source})
  target_include_directories(cairn_heap_${name} PRIVATE ${PROJECT_BINARY_DIR}/layers/base)
  target_link_libraries(cairn_heap_${name} PRIVATE ${ARGN})
endfunction()

cairn_heap(system)
cairn_heap(jemalloc $<TARGET_NAME_IF_EXISTS:PkgConfig::jemalloc>)

if(CAIRN_SANITIZE OR NOT PROJECT_IS_TOP_LEVEL)
  set(CAIRN_HEAP cairn_heap_system)
else()
  set(CAIRN_HEAP $<IF:$<BOOL:$<TARGET_PROPERTY:CAIRN_GUEST>>,cairn_heap_system,cairn_heap_jemalloc>)
endif()
