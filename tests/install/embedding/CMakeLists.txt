# An application that carries one kernel as source and one as a bundle.
cmake_minimum_required(VERSION 3.22)
project(embedding C)
find_package(kiln REQUIRED)

add_executable(embedding main.c)
target_link_libraries(embedding PRIVATE kiln::kiln)
kiln_embed_sources(embedding NAME sources BASE_DIR kernels FILES kernels/put.cu kernels/deep/value.h)
kiln_embed_bundle(embedding NAME bundle SOURCES kernels/put.cu ARCHITECTURES sm_90 DEFINES "ADDED=max(100,1),200")
