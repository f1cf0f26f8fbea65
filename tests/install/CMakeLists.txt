# An application's project. With KILN_URL it fetches Kiln; otherwise it finds an installed one.
cmake_minimum_required(VERSION 3.22)
project(application C)

if(KILN_URL)
    include(FetchContent)
    FetchContent_Declare(kiln GIT_REPOSITORY "${KILN_URL}" GIT_TAG "${KILN_TAG}")
    FetchContent_MakeAvailable(kiln)
else()
    find_package(kiln REQUIRED)
endif()

foreach(library kiln static)
    add_executable(with_${library} main.c)
    target_link_libraries(with_${library} PRIVATE kiln::${library})
endforeach()
