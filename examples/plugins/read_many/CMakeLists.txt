cmake_minimum_required(VERSION 3.25)
project(read_many LANGUAGES CXX)

find_package(envhost REQUIRED)
envhost_add_plugin(read_many read_many.cpp)
