# libcairn, as cairn::cairn and cairn::static. Its users see <cairn.h> and the functions declared
# there, only.
set(lib ${PROJECT_BINARY_DIR}/lib)
configure_file(include/cairn.h include/cairn.h COPYONLY)

add_library(cairn_api OBJECT store/embed/cairn.c)
target_link_libraries(cairn_api PRIVATE cairn_store)

# It is never unloaded, since the memory that it keeps for reuse would be lost.
add_library(cairn SHARED $<TARGET_OBJECTS:cairn_api>)
target_link_libraries(cairn PRIVATE cairn_store)
file(CONFIGURE OUTPUT cairn.map CONTENT "{ global: cairn_*; local: *; };\n")
target_link_options(cairn PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/cairn.map
                                  LINKER:-z,nodelete)
set_target_properties(cairn PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 CAIRN_GUEST ON
                                       LIBRARY_OUTPUT_DIRECTORY ${lib})

# An archive hides no name that its members share, so they are first linked into one object.
set(layers cairn_store cairn_recovery cairn_engine cairn_aof cairn_base cairn_heap_system)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
if(CAIRN_LTO)
  set(to_machine_code ${CMAKE_C_COMPILE_OPTIONS_IPO})
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    list(APPEND to_machine_code -flinker-output=nolto-rel)
  endif()
endif()
add_custom_command(
  OUTPUT libcairn.o
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib ${to_machine_code} -o libcairn.o
          $<TARGET_OBJECTS:cairn_api> ${archives}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=cairn_* libcairn.o
  DEPENDS cairn_api $<TARGET_OBJECTS:cairn_api> ${layers}
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(cairn_static STATIC ${PROJECT_BINARY_DIR}/libcairn.o)
target_link_libraries(cairn_static INTERFACE ${CAIRN_LIBRARY_PATHS})
set_target_properties(cairn_static PROPERTIES OUTPUT_NAME cairn EXPORT_NAME static LINKER_LANGUAGE C
                                              ARCHIVE_OUTPUT_DIRECTORY ${lib})

foreach(target cairn cairn_static)
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
endforeach()
add_library(cairn::cairn ALIAS cairn)
add_library(cairn::static ALIAS cairn_static)
