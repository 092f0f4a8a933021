add_executable(bench-plans plans.c)
target_link_libraries(bench-plans PRIVATE memstrat_plans memstrat_real memstrat_kernels)

add_executable(bench-copies copies.c)
target_link_libraries(bench-copies PRIVATE memstrat::runtime_static memstrat_base)
