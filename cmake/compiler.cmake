set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ${CAIRN_LTO})

# Assertions stay on in every build: stopping is better than logging a wrong value.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")

add_compile_definitions(_GNU_SOURCE CAIRN_VERSION="${PROJECT_VERSION}")
# Fused multiply-adds would make scores and distances differ between machines.
add_compile_options(-ffp-contract=off)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
if(PROJECT_IS_TOP_LEVEL)
  add_compile_options(-Werror)
endif()
# gcc takes the branches of slice_copy that a short array cannot reach for overruns.
add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-array-bounds>)

if(CAIRN_SANITIZE)
  add_compile_options(-fsanitize=${CAIRN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CAIRN_SANITIZE})
  add_compile_definitions(CAIRN_SANITIZED)
endif()
