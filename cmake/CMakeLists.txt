# For FetchContent, with `SOURCE_SUBDIR cmake`.
cmake_minimum_required(VERSION 3.20)
include("${CMAKE_CURRENT_LIST_DIR}/HedraConfig.cmake")
