cmake_minimum_required(VERSION 3.25)
project(host C)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(cairn GIT_REPOSITORY ${GIT_URL} GIT_TAG ${GIT_TAG})
  FetchContent_MakeAvailable(cairn)
else()
  # A host that asks for the first release must still find this one.
  find_package(cairn 0.1 REQUIRED)
endif()

add_executable(shared_host main.c)
target_link_libraries(shared_host PRIVATE cairn::cairn)
add_executable(static_host main.c)
target_link_libraries(static_host PRIVATE cairn::static)
