pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(unit_support STATIC ${support})
target_include_directories(unit_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(unit_support PUBLIC PkgConfig::cmocka cairn_server cairn_inspect cairn_recover
                                          cairn_crashtest)
target_compile_definitions(unit_support PUBLIC CAIRN_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Each FOLDER/NAME_test.c is a program, labelled with its folder.
file(GLOB tests CONFIGURE_DEPENDS */*_test.c)
foreach(source ${tests})
  cmake_path(GET source STEM name)
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME label)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE unit_support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 300)
endforeach()
