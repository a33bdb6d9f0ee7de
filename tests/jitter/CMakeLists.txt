add_library(jitter MODULE jitter.c)
target_include_directories(jitter PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(jitter PROPERTIES PREFIX "" C_VISIBILITY_PRESET default
                                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
