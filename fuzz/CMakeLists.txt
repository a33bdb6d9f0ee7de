file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(fuzz_support STATIC driver/plan.c ${support})
target_link_libraries(fuzz_support PUBLIC unit_support)

add_library(fuzz_replay OBJECT driver/replay.c)
add_library(fuzz_libfuzzer OBJECT driver/libfuzzer.c)
target_link_libraries(fuzz_replay PUBLIC fuzz_support)
target_link_libraries(fuzz_libfuzzer PUBLIC fuzz_support)

# What drives the product is no guide to a fuzzer, and tracing it takes time.
if(CAIRN_SANITIZE MATCHES "fuzzer-no-link")
  set_property(TARGET cairn_workload unit_support APPEND PROPERTY COMPILE_OPTIONS
               -fno-sanitize=fuzzer-no-link)
endif()

# Each NAME_fuzz.c is a harness: see harness.h.
file(GLOB harnesses CONFIGURE_DEPENDS *_fuzz.c)
foreach(source ${harnesses})
  cmake_path(GET source STEM program)
  string(REGEX REPLACE "_fuzz$" "" name ${program})
  add_library(${name}_harness OBJECT ${source})
  target_link_libraries(${name}_harness PUBLIC fuzz_support)

  add_executable(${program})
  target_link_libraries(${program} PRIVATE ${name}_harness fuzz_replay)
  add_test(NAME ${program} COMMAND ${program} corpus/${name}/* findings/${name}/*
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${program} PROPERTIES LABELS fuzz TIMEOUT 300)

  if(CAIRN_SANITIZE MATCHES "fuzzer-no-link")
    add_executable(${name}_fuzzer)
    target_link_libraries(${name}_fuzzer PRIVATE ${name}_harness fuzz_libfuzzer)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  endif()
endforeach()
