cmake_minimum_required(VERSION 3.22)
project(bundle C)
if(PROJECT_IS_TOP_LEVEL)
    find_package(kiln REQUIRED)
endif()

add_executable(bundle main.c)
target_link_libraries(bundle PRIVATE kiln::kiln)

# To add a GPU's record, run this on it, in this folder:
#     export KILN_RECORDS_DIR=$(mktemp -d)
#     kiln records merge records.json && kiln tune row_sums.cu matrix=2048x256 && kiln records export -o records.json
kiln_embed_bundle(bundle NAME kernels
    SOURCES row_sums.cu
    SIZES matrix=2048x256
    ARCHITECTURES sm_80 sm_90
    RECORDS records.json)
