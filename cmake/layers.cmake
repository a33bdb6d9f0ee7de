# cairn_layer(NAME SOURCES folder USES targets...) makes the static library cairn_NAME from the C
# files of a folder that no earlier layer has taken.
#
# A layer's include path holds a link to its own folder and to those of the layers that it uses, and
# nothing else, so an include that points the wrong way does not compile.
function(cairn_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" SOURCES USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${arg_SOURCES}/*.c)
  get_directory_property(taken CAIRN_TAKEN_SOURCES)
  list(REMOVE_ITEM sources ${taken} "")
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  set_property(DIRECTORY APPEND PROPERTY CAIRN_TAKEN_SOURCES ${sources})

  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  cmake_path(GET arg_SOURCES PARENT_PATH parent)
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${arg_SOURCES} ${view}/${arg_SOURCES} SYMBOLIC)

  add_library(cairn_${name} STATIC ${sources})
  target_include_directories(cairn_${name} PUBLIC ${view})
  # So that debuggers know a header by one name.
  target_compile_options(cairn_${name} PUBLIC -ffile-prefix-map=${view}=${PROJECT_SOURCE_DIR})
  target_link_libraries(cairn_${name} PUBLIC ${arg_USES})
endfunction()

# A program is a folder's main.c on a layer made of its other files, which tests can link too.
# Those of the top folder's CMakeLists.txt are installed.
function(cairn_program program)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" SOURCES USES)
  cmake_path(GET arg_SOURCES FILENAME name)
  cairn_layer(${name} SOURCES ${arg_SOURCES} USES ${arg_USES})
  add_executable(${program} ${PROJECT_SOURCE_DIR}/${arg_SOURCES}/main.c)
  target_link_libraries(${program} PRIVATE cairn_${name})
  set_property(DIRECTORY APPEND PROPERTY CAIRN_PROGRAMS ${program})
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()
