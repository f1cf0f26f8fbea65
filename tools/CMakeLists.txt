# Everything here is written on the public API alone.
file(GLOB sources CONFIGURE_DEPENDS kiln/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(kiln_commands OBJECT ${sources})
target_link_libraries(kiln_commands PUBLIC kiln PkgConfig::JANSSON ${CMAKE_DL_LIBS} m)

add_executable(kiln_command kiln/main.c)
target_link_libraries(kiln_command PRIVATE kiln_commands)
set_target_properties(kiln_command PROPERTIES OUTPUT_NAME kiln EXPORT_NAME command)
add_executable(kiln::command ALIAS kiln_command)

if(KILN_MPI)
    find_package(MPI REQUIRED COMPONENTS C)
    add_executable(kiln-mpi mpi/main.c)
    target_link_libraries(kiln-mpi PRIVATE kiln_commands MPI::MPI_C)
endif()
