cmake_minimum_required(VERSION 3.20)
project(train C)

find_package(hloc REQUIRED)
hloc_add_library(loss loss.mlir GRAD 0 1 2)
hloc_add_library(descend descend.mlir ALIAS 0=0 1=1 2=2)

add_executable(train train.c)
target_link_libraries(train PRIVATE loss descend)
