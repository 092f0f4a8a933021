add_executable(bench-plans plans.c)
target_link_libraries(bench-plans PRIVATE memstrat_plans memstrat_real memstrat_kernels)
